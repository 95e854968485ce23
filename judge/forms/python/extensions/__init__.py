"""Builds the extensions of torch that a file asks for; see docs/extensions.md."""
