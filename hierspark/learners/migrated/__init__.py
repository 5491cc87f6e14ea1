"""Scoring in a later version of the taxonomy than the one that a learner was trained on.

- `scores` converts any scorer's probabilities from the old nodes to the new ones.
- `new_labels` finds the rows that are about an added leaf, by its names and descriptions.
- `scorer` holds the trained scorer, and applies both.
"""
