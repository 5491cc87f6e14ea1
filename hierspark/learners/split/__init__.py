"""The split-based learner of Wu, Zhang and Honavar.

A *split* is a group of nodes with the same parents. One multiclass classifier chooses which
combination of them a row holds. `problems` lists those combinations, `calibration` turns their
margins into probabilities, and `scorer` sums those into a probability for each node.
"""
