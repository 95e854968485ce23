"""The checks in order, and the report that records them."""
