"""Following an object through frames, and choosing the frames that sum a clip up."""
