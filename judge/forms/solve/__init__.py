"""The solve form: a host function that launches the kernels itself."""
