// Only so that a file can include it; see README.md.
