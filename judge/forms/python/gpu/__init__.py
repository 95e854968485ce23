"""A Python submission's process on a card."""
