"""The hierarchical learners, as NumPy code that knows nothing of Spark.

Each learner has a folder, and `base` holds what they share:

- `tree`: one-vs-rest among siblings, for single labels on a tree;
- `multilabel`: an independent classifier for each node, for label sets and DAGs;
- `split`: the split-based learner of Wu, Zhang and Honavar;
- `cost_svm`: Dekel's cost-sensitive SVM.

`reranking` corrects the probabilities of any of them, for single labels on a tree. `migrated`
converts them to a later version of the taxonomy.

To add a learner, make a folder beside these (`multilabel` is the shortest one to copy):

1. In ``problems.py``, reduce the hierarchy to binary problems by implementing
   `base.problems.Problems`. They are then trained across the cluster with any base classifier.
   A learner with a solver of its own, such as `cost_svm`, skips this step.
2. In ``calibration.py``, turn margins into probabilities: implement
   `base.calibration.Calibrator`, and fit it with `base.calibration.fit_penalised`.
3. In ``scorer.py``, implement `base.scorer.Scorer`, usually by extending
   `base.node_scorer.NodeScorer`. List the class in ``hierspark/model/store.py``, so that stored
   models load.
4. In ``hierspark/spark/training/``, add a module with a function that returns a `Learner`, as
   ``one_vs_rest.py`` does, and give it a line in the table in ``train.py``.
5. Add its name to `TrainOptions.learner` in ``hierspark/options/training.py``, and its folder to
   the import layers in ``pyproject.toml``.

Tuning, decoding, prediction, the command line and MLlib then work without further changes.
"""
