"""The entry point of training, and the table of learners."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from hierspark.errors import HiersparkWarning, InputError
from hierspark.evaluation.probabilities import by_level
from hierspark.features.blocks import feature_blocks
from hierspark.labels.counts import LabelCounts
from hierspark.labels.marginals import require_single_path
from hierspark.learners.base.sklearn_classifiers import make_estimator
from hierspark.learners.base.sklearn_weights import check_sample_weights
from hierspark.loss.penalties import Penalties
from hierspark.loss.penalties_file import read_penalties
from hierspark.model.classifier import Model
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.reference import ReferenceRows
from hierspark.options.training import TrainOptions
from hierspark.spark.labels.counting import count_labels, holds_sets
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.training.business_costs import BusinessCosts
from hierspark.spark.training.cost_svm import cost_svm
from hierspark.spark.training.learner import Learner
from hierspark.spark.training.node_texts import (
    NodeTextRows,
    can_learn_from_taxonomy,
    choose_node_rows,
)
from hierspark.spark.training.one_vs_rest import one_vs_rest
from hierspark.spark.training.rows import TrainingRows, prepare_rows
from hierspark.spark.training.split import split_learner
from hierspark.spark.training.stored_costs import stored_penalties
from hierspark.spark.training.tuning import fit_tuned
from hierspark.spark.training.user_costs import mean_label_costs
from hierspark.taxonomy import Taxonomy

_UNCALIBRATED = (
    "No row has a label, so the model learns from the taxonomy's own texts alone. It is "
    "uncalibrated: do not trust its confidence. Label some rows, and train again."
)


@dataclass(frozen=True)
class LearnerSpec:
    """How to build a learner, and what it needs of its input.

    Attributes
    ----------
    build : callable
        Returns the `Learner`, given all the training rows and the options.
    needs_single_path : bool
        Whether it refuses label sets and DAGs.
    reads_all_costs : bool
        Whether it reads a row's cost for every label. Otherwise it gets only the costs of the
        row's true nodes and their children.
    """

    build: Callable[[TrainingRows, TrainOptions], Learner]
    needs_single_path: bool = False
    reads_all_costs: bool = False


# One line for each value of --learner.
_LEARNERS = {
    "one-vs-rest": LearnerSpec(one_vs_rest),
    "binarized": LearnerSpec(one_vs_rest),  # the same problems, without costs as row weights
    "split": LearnerSpec(split_learner),
    "cost-svm": LearnerSpec(cost_svm, needs_single_path=True, reads_all_costs=True),
}


def train(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: TrainOptions
) -> tuple[Model, LabelCounts]:
    """Fit a model to the labelled rows of a DataFrame.

    Parameters
    ----------
    cluster : Cluster
        The Spark session, which also owns what training caches and broadcasts.
    frame : DataFrame
        The rows, with the label and feature columns that `options` names.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    options : TrainOptions
        The learner, the features and their settings.

    Returns
    -------
    model : Model
        The trained model.
    label_counts : LabelCounts
        The counts of the labels, and of the rows that were used and left out.
    """
    spec = _LEARNERS[options.learner]
    if not options.has_built_in_base:
        check_sample_weights(make_estimator(options.base, options.base_param), options)
    of_matrix = stored_penalties(cluster, taxonomy, options)
    penalties = _choose_penalties(of_matrix, taxonomy, options)
    if options.has_penalties and not options.penalties_source:
        options = replace(options, penalties=None)  # a DataFrame must not reach a task
    may_lack_labels = can_learn_from_taxonomy(taxonomy, options)
    label_counts = count_labels(cluster, frame, taxonomy, options, may_lack_labels)
    marginals = label_counts.marginals
    if spec.needs_single_path:
        require_single_path(marginals, f"--learner {options.learner}", "--learner one-vs-rest")
    node_rows, notes = choose_node_rows(marginals, options)
    if not marginals.rows:
        warnings.warn(_UNCALIBRATED, HiersparkWarning, stacklevel=2)
        notes.append(_UNCALIBRATED)
    rows, featuriser = prepare_rows(
        cluster, frame, label_counts, options, spec.reads_all_costs, node_rows.texts.tolist()
    )
    label_costs = None
    if options.costs_col and not penalties:
        label_costs, note = mean_label_costs(cluster, frame, label_counts, options)
        notes.append(note)
    costs = BusinessCosts(marginals, penalties, label_costs)
    rows = replace(rows, is_priced=bool(of_matrix) or label_costs is not None, penalties=of_matrix)
    blocks = feature_blocks(featuriser, options.feature_names)
    blocks = [block for block in blocks if block.features]
    texts = None
    if node_rows:
        texts = NodeTextRows.of(node_rows, marginals, featuriser, blocks, options, of_matrix)
    # Only linear classifiers can be summed, so a scikit-learn base gets all blocks at once.
    separate_blocks = blocks if len(blocks) > 1 and options.has_built_in_base else []
    tuned = fit_tuned(rows, spec.build(rows, options), separate_blocks, texts, options, costs)

    summary = {
        "learner": options.learner,
        "rows": label_counts.rows["used"],
        "features": featuriser.size,
        "nodes_without_rows": int((marginals.count == 0).sum()),
        **tuned.summary,
    }
    if notes:
        summary["notes"] = [*notes, *summary.get("notes", [])]
    if not_converged := summary.get("not_converged"):
        warnings.warn(
            f"{not_converged:,} classifier(s) did not converge. A smaller --c makes that easier.",
            HiersparkWarning,
            stacklevel=2,
        )
    curve = reference = None
    if tuned.trials and tuned.best:
        held_out, scores = tuned.trials.held_out, tuned.best.scores
        known = tuned.best.scorer.marginals
        truth = held_out.truth(taxonomy)
        summary["held_out_by_level"] = by_level(scores, truth, known, held_out.weights)
        reference = ReferenceRows.of(scores, truth, taxonomy).thinned()
        if marginals.is_single_path:
            curve = CorrectnessCurve.fit(known, scores, held_out.labels)
    model = Model(
        options.feature_names,
        featuriser,
        tuned.scorer,
        summary,
        curve,
        predicts_sets=holds_sets(frame, options),
        node_rows=tuned.node_rows,
        reranker=tuned.reranker,
        penalties=penalties,
        label_costs=label_costs,
        held_out=reference,
    )
    return model, label_counts


def _choose_penalties(
    of_matrix: Penalties | None, taxonomy: Taxonomy, options: TrainOptions
) -> Penalties | None:
    """Read ``--penalties``, which default to those of the matrix of ``--costs-from``."""
    if options.penalties is None:
        return of_matrix
    penalties = read_penalties(options, taxonomy)
    if penalties and of_matrix and penalties.fingerprint != of_matrix.fingerprint:
        raise InputError(
            f"--costs-from {options.costs_from} was built with other penalties than --penalties. "
            "Build it again with these, or drop one of the two."
        )
    return penalties
