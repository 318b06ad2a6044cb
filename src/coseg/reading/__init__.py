"""Pictures, clips, and the files that hold guidance."""
