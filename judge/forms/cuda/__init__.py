"""What the two forms of CUDA source share: the compilers, their logs, and the driver."""
