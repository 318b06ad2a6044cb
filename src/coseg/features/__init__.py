"""Colour, texton and deep descriptions of an image."""
