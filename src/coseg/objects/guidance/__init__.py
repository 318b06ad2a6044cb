"""Learning from guidance: what it says about patches, and how it corrects the object."""
