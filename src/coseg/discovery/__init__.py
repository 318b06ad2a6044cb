"""Learn what a group has in common, then find it in one image at a time."""
