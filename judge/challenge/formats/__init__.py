"""One module for each format of challenge."""
