"""Exact values and one tolerance per element, derived from a reference; and the comparison."""
