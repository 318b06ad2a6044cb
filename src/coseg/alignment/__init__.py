"""Bringing the common object into one pose."""
