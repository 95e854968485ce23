"""The contained side of the GPU runner. It sees no expected value, and itself needs no torch."""
