"""The histogram energy of Rother et al. (2006) and its solvers."""
