"""Numerical helpers that know nothing of taxonomies or Spark.

- `jit` compiles functions with numba, and `lanes` gives the compiled code SIMD vectors.
- `csr` indexes arrays that are laid out as the rows of a sparse matrix.
- `closure` finds the heaviest set of a graph's vertices that no edge leaves.
- `reduction` applies a function to the parts of a table and merges the results.
"""
