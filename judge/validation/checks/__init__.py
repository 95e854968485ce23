"""One check a file. Each yields records: findings, skipped work and measurements."""
