"""The solvers of the support vector problems."""
