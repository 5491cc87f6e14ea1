"""Training a model on a DataFrame.

`train` is the entry point. It counts the labels, has `rows` featurise the input, picks the learner
from its table, and has `tuning` fit it with the settings that `trials` on held-out rows find best.
`node_texts` adds the taxonomy's own words as rows, and `learner` fits each block of features apart.

Each learner has a module that fits it at a given C: `one_vs_rest`, `split` and `cost_svm`. The
first two pose binary problems, which `per_node` divides among tasks; `data_parallel` takes those
whose rows fit in no task. `stored_costs` and `stored_set_costs` join the rows to a stored cost
matrix.

The docstring of `hierspark.learners` lists the steps for adding a learner.
"""
