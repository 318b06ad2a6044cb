"""Search by shared object: describing pictures, a shortlist, and re-ranking it."""
