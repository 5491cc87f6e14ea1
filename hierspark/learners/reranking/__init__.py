"""A second look at the labels that a scorer found probable, for single labels on a tree.

- `candidates` lists those labels for each row, and adds their probabilities up the tree.
- `reranker` gives them new probabilities, and is fitted to held-out rows.
- `candidates_kernel` holds their compiled loops.
"""
