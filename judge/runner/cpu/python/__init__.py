"""Runs Python submissions without a GPU: torch on the CPU, and Triton in its interpreter."""
