"""The cost-sensitive SVM of Dekel's Eq. 4 (`--learner cost-svm`).

All labels compete in one model. For each row, the true label must outscore every other label by
a margin equal to the cost of that mistake.

- `compressed_tree` says which weight vectors the model has, and how they add up to a label's score.
- `solver` states the problem and solves it in one process, with the loops of `solver_kernel`.
- `sharded` solves it on rows that are split among several processes.
- `calibration` turns the labels' margins into probabilities.
- `scorer` is the trained model: it scores rows, and is stored and restored.

`hierspark.spark.training.cost_svm` runs the solvers on Spark.
"""
