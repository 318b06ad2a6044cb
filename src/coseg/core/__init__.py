"""The types and array helpers that every other package uses."""
