"""Exact minimum cuts on pixel grids."""
