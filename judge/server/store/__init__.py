"""The database. Only the server opens it."""
