"""What the learners share.

For training, `batch` holds rows in memory and `spill` holds them on disk. `problems` defines the
binary problems that a learner poses, and `packing` assigns them to tasks. The fitted classifiers
are kept by `linear_classifiers` (with `margin_kernel`) or by `sklearn_classifiers` (with
`sklearn_weights`).

For prediction, `scorer` defines what every trained learner offers, and `node_scorer` implements
the part that is common to learners with a classifier for each problem. `calibration` fits the map
from margins to probabilities, and `segments` has array operations on groups of siblings.
"""
