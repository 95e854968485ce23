"""From a submission that the CUDA compiler accepted to a program for the CPU."""
