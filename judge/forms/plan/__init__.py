"""The plan form: kernels, and a comment that says how to launch them."""
