"""Joint alignment of a group, and the spatial model that comes out of it."""
