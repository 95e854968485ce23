"""Checks of a challenge itself: that it is passable, has teeth and agrees with itself."""
