"""Preparing, validating and counting the labels of a DataFrame.

- `relabelling` joins level columns into one label, and replaces retired ids.
- `implied_taxonomy` builds a taxonomy from labels that are paths, if none is given.
- `numeric_labels` refuses a label that, as a number, fits two ids.
- `counting` counts the labels, and separates the rows whose label matches no node.
- `marginals` reads the counts of an earlier job.
- `ids` checks that row ids are unique.
"""
