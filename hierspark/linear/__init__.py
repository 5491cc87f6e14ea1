"""Solvers for binary linear classifiers. They know nothing of taxonomies or of Spark.

A *problem* is one binary classifier. Every solver fits several problems on the same rows at once.
It reads their targets from `signed_costs`, which has a row for each training row and a column for
each problem: the sign of an entry is the class, its size is the row's weight, and 0 omits the row.

- `primal` defines the objectives of logistic regression and of the squared-hinge SVM.
- `dual` minimises them in one process, with the compiled loops of `dual_kernel`.
- `batchwise` minimises them from sums over batches of rows, for data-parallel training.
- `lbfgs` is the quasi-Newton method that both of those use.
- `naive_bayes` is multinomial naive Bayes.
- `pruning` drops small weights, to keep a model within a size.

A new solver is a class in a module of its own here, whose `fit(rows, signed_costs, seed)` returns
a `dual.LinearFit`. `hierspark.spark.training.per_node` chooses the solver from the options.
"""
