"""Grades many files over all the cards of a machine."""
