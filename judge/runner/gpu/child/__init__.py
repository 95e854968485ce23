"""The contained side of the GPU runner. Nothing here imports torch or sees an expected value."""
