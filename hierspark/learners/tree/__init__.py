"""One-vs-rest among siblings, for single labels on a tree.

`problems` poses a binary problem for each branch of the tree. `scorer` turns the classifiers'
margins into probabilities, with a softmax over each parent's branches: `beam` searches the tree
for it, and `calibration` fits its coefficients.
"""
