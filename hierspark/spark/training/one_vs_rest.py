"""Training the one-vs-rest and binarized learners, which have a binary classifier for each node.

They differ only in the row weights: one-vs-rest weighs a row by the cost of the edge above the
node, and binarized does not.
"""

from hierspark.learners.multilabel.calibration import PlattCalibrator
from hierspark.learners.multilabel.problems import Conditionals
from hierspark.learners.multilabel.scorer import MultilabelScorer
from hierspark.learners.tree.calibration import TreeCalibrator
from hierspark.learners.tree.problems import OneVsRest
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.options.training import TrainOptions
from hierspark.spark.training.learner import Fitted, Learner
from hierspark.spark.training.per_node import base_defaults, fit_classifiers
from hierspark.spark.training.rows import TrainingRows


def one_vs_rest(all_rows: TrainingRows, options: TrainOptions) -> Learner:
    """Build the learner that suits the labels of `all_rows`.

    With single labels on a tree, siblings exclude each other and compete in a softmax. With label
    sets or a DAG, each node is decided on its own.
    """
    defaults = base_defaults(options)
    by_cost, user_costs = options.reads_costs, bool(options.costs_col)

    def fit_tree(rows: TrainingRows, c: float | None) -> Fitted:
        problems = OneVsRest(rows.marginals, by_cost, user_costs, rows.penalties)
        classifiers, summary = fit_classifiers(rows, problems, options, c)
        scorer = TreeScorer(rows.marginals, classifiers, TreeCalibrator.at(defaults.temperature))
        only_children = int((~problems.branches.is_trained).sum())
        return Fitted(scorer, {"only_children": only_children, **summary})

    def fit_multilabel(rows: TrainingRows, c: float | None) -> Fitted:
        problems = Conditionals(rows.marginals, by_cost, user_costs, rows.penalties)
        classifiers, summary = fit_classifiers(rows, problems, options, c)
        calibration = PlattCalibrator.at(defaults.temperature)
        scorer = MultilabelScorer(rows.marginals, classifiers, calibration)
        return Fitted(scorer, {"only_children": int(problems.is_certain.sum()), **summary})

    return Learner(fit_tree if all_rows.marginals.is_single_path else fit_multilabel, defaults.c)
