"""Soft edges for cut-outs."""
