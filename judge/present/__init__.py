"""Reports and statements as text, JSON and pages."""
