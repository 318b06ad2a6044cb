"""The public functions, one for each command: read, learn, apply, record."""
