"""Many gradings at once, over one warm process for each card."""
