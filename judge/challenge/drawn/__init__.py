"""The cases that the judge draws for itself, from a challenge's limits and its written cases."""
