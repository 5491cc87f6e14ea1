"""The calibrated loss of Dekel (2009), and the rows of its cost matrix. Nothing here uses Spark.

- `edge_weights` defines the loss as a sum of edge weights. A new kind of cost goes there.
- `penalties` prices those edges for a business, and `penalties_file` reads the prices.
- `exact_costs` computes rows of the cost matrix from those weights, in closed form.
- `scan` estimates the same rows by the paper's first-hit scans, over the random orders that
  `permutations` draws.

The two ``*_kernel`` modules hold compiled loops. The results are the same without numba.
"""
