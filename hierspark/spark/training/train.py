"""Training a model on a DataFrame."""

import warnings
from collections.abc import Callable

from pyspark.sql import DataFrame

from hierspark.errors import HiersparkWarning
from hierspark.labels.counts import LabelCounts
from hierspark.labels.marginals import require_single_path
from hierspark.learners.base.sklearn_classifiers import make_estimator
from hierspark.learners.multilabel.calibration import PlattCalibrator
from hierspark.learners.multilabel.problems import Conditionals
from hierspark.learners.multilabel.scorer import MultilabelScorer
from hierspark.learners.tree.calibration import TreeCalibrator
from hierspark.learners.tree.problems import OneVsRest
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.model.classifier import Model
from hierspark.model.correctness import CorrectnessCurve
from hierspark.options.training import TrainOptions
from hierspark.spark.labels.counting import count_labels, holds_sets
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.training.cost_svm import cost_svm
from hierspark.spark.training.per_node import base_defaults, fit_classifiers
from hierspark.spark.training.rows import TrainingRows, prepare_rows
from hierspark.spark.training.split import split_learner
from hierspark.spark.training.tuning import Fitted, Learner, Trial, fit_tuned
from hierspark.taxonomy import Taxonomy


def train(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: TrainOptions
) -> tuple[Model, LabelCounts]:
    """Fit a model to the labelled rows of `frame`."""
    if not options.has_built_in_base:
        make_estimator(options.base, options.base_param)  # fails now, and not after featurising
    label_counts = count_labels(cluster, frame, taxonomy, options)
    if options.learner == "cost-svm":
        require_single_path(label_counts.marginals, "--learner cost-svm", "--learner one-vs-rest")
    rows, featuriser = prepare_rows(cluster, frame, label_counts, options)
    fitted, trial = fit_tuned(rows, _LEARNERS[options.learner](rows, options), options)
    summary = {
        "learner": options.learner,
        "rows": label_counts.rows["used"],
        "features": featuriser.size,
        "nodes_without_rows": int((label_counts.marginals.count == 0).sum()),
        **fitted.summary,
    }
    if stalled := summary.get("not_converged"):
        warnings.warn(
            f"{stalled:,} classifier(s) did not converge. A smaller --c makes that easier.",
            HiersparkWarning,
            stacklevel=2,
        )
    curve = _correctness(trial) if trial and label_counts.marginals.is_single_path else None
    as_sets = holds_sets(frame, options)
    return Model(
        options.feature_names, featuriser, fitted.scorer, summary, curve, as_sets
    ), label_counts


def _correctness(trial: Trial) -> CorrectnessCurve:
    return CorrectnessCurve.fit(trial.scorer.marginals, trial.scores, trial.held_out.labels)


def _per_node(all_rows: TrainingRows, options: TrainOptions) -> Learner:
    """One-vs-rest, or with equal weights, binarized. Siblings compete where they exclude others."""
    defaults, weighting = base_defaults(options), (options.reads_costs, bool(options.costs_col))

    def fit_exclusive(rows: TrainingRows, c: float | None) -> Fitted:
        problems = OneVsRest(rows.marginals, *weighting)
        bank, summary = fit_classifiers(rows, problems, options, c)
        scorer = TreeScorer(rows.marginals, bank, TreeCalibrator.at(defaults.temperature))
        return Fitted(
            scorer, {"only_children": int((~problems.branches.is_trained).sum()), **summary}
        )

    def fit_independent(rows: TrainingRows, c: float | None) -> Fitted:
        problems = Conditionals(rows.marginals, *weighting)
        bank, summary = fit_classifiers(rows, problems, options, c)
        scorer = MultilabelScorer(rows.marginals, bank, PlattCalibrator.at(defaults.temperature))
        return Fitted(scorer, {"only_children": int(problems.is_certain.sum()), **summary})

    return Learner(
        fit_exclusive if all_rows.marginals.is_single_path else fit_independent, defaults.c
    )


_LEARNERS: dict[str, Callable[[TrainingRows, TrainOptions], Learner]] = {
    "cost-svm": cost_svm,
    "one-vs-rest": _per_node,
    "binarized": _per_node,
    "split": split_learner,
}
