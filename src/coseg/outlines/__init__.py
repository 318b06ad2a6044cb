"""Where an object ends: from coarse scores to pixels, full size and soft edges."""
