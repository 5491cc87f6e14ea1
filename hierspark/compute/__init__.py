"""Numerical helpers: numba compilation, sparse indexing, and merging partial results."""
