"""Several named classes in one model, with their instances."""
