"""Measures each speed goal on a GPU, as a ratio within one run, and says whether it holds."""
