"""Rother et al. 2006: cosegmentation by histogram matching."""
