"""The public functions: whole runs over collections of images."""
