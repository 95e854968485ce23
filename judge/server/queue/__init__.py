"""Gets jobs from the database to workers, and results back."""
