"""What all layers share: verdicts, errors and the report."""
