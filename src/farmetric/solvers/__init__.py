"""Solvers. They see values, gradients and proxes, and never where the rows live."""
