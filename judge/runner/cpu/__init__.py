"""The runner interface without a card: kernels run as fibers in a contained process."""
