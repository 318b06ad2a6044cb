"""Minimum cuts on pixel grids, and the edge weights that go into them."""
