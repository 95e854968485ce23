"""What runs inside the process of a Python submission on the CPU."""
