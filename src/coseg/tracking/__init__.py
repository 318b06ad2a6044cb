"""Following an object through frames, and choosing a clip's key frames."""
