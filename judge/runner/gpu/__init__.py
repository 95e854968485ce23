"""The runner on a real card: the judge owns the memory, and a contained child launches."""
