"""How many faults one grading catches, measured on faults that are put in by rule."""
