"""Measuring classifiers: from a table of grouped counts to an `Assessment`.

The table has a row for each distinct combination of label, predictions, slices and confidence bins.
It may be in one piece on the driver or in many on executors, so `assess` reads it only through a
`Reduce`, which applies a function to each part and merges the results. Successive passes find the
slices, count the labels, sum the metrics, and sum their variances.

A *segment* is a set of rows that gets its own metrics: segment 0 is all rows, and slices follow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.compute.reduction import Reduce
from hierspark.errors import InputError
from hierspark.evaluation.baselines import BASELINES, baseline_predictions
from hierspark.evaluation.distances import choose_distance
from hierspark.evaluation.grouped_counts import GroupedCountsReader
from hierspark.evaluation.metrics import divide, metric_names, rank_of
from hierspark.evaluation.probabilities import ProbabilitySums
from hierspark.evaluation.rankings import LongestRanking
from hierspark.evaluation.slices import SliceValues
from hierspark.evaluation.structured_distance import ListedDistance
from hierspark.evaluation.sums import ClassifierSums, Sums, compute_sums
from hierspark.evaluation.variances import VarianceEstimator, Variances
from hierspark.labels.counts import LabelCounts, sum_label_counts
from hierspark.labels.marginals import Marginals
from hierspark.labels.mistaken_labels import refuse_indicator_vectors
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.penalties import Penalties
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.steps import BAD_WEIGHT
from hierspark.storage.nodes import Nodes
from hierspark.storage.weighting import Weighting, choose_weighting
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Assessment:
    """The measurements from which every table of an evaluation is built.

    An axis of classifiers runs over `all_names`: the user's classifiers, then the baselines.

    Attributes
    ----------
    names : tuple of str
        The user's classifiers.
    options : EvaluateOptions
    label_counts : LabelCounts
        The counts of the true labels.
    weighting : Weighting
        The marginals that gave the edge weights.
    reader : GroupedCountsReader
        What matched the labels and predictions to nodes.
    metric_names : list of str
        The metrics that are ratios of sums, in the order of every axis of metrics.
    comparisons : list of (int, int)
        The positions of each compared classifier and of the one that it is compared with.
    sums : Sums
    variances : Variances
    penalties : Penalties or None
        As they were given. Those of `reader` cover any added leaves.
    auprc : dict of str to float
        The average precision of each classifier that has scores.
    probabilities : dict of str to ProbabilitySums
        The log loss and calibration error of each classifier that has scores.
    """

    names: tuple[str, ...]
    options: EvaluateOptions
    label_counts: LabelCounts
    weighting: Weighting
    reader: GroupedCountsReader
    metric_names: list[str]
    comparisons: list[tuple[int, int]]
    sums: Sums
    variances: Variances
    penalties: Penalties | None
    auprc: dict[str, float] = field(default_factory=dict)
    probabilities: dict[str, ProbabilitySums] = field(default_factory=dict)

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy, with any added leaves."""
        return self.reader.weights.taxonomy

    @property
    def all_names(self) -> tuple[str, ...]:
        """The names of the user's classifiers, then of the baselines."""
        return self.names + BASELINES

    @property
    def sums_by_name(self) -> dict[str, ClassifierSums]:
        """The sums of the user's classifiers, without the baselines."""
        return dict(zip(self.names, self.sums.classifiers, strict=False))

    @cached_property
    def own_marginals(self) -> Marginals:
        """The marginals of the scored rows, over `taxonomy`."""
        return self.weighting.nodes.relabelling.marginals(self.label_counts.marginals)

    @cached_property
    def values(self) -> np.ndarray:
        """The metrics, of shape (n_classifiers, n_metrics, n_segments); NaN where undefined."""
        return np.array(
            [divide(sums.numerators, sums.denominators) for sums in self.sums.classifiers]
        )

    @property
    def risks(self) -> dict[str, float]:
        """The calibrated risk of each classifier and baseline, over all rows."""
        risks = self.values[:, self.metric_names.index("calibrated_risk"), 0]
        return dict(zip(self.all_names, risks, strict=True))

    @property
    def n_rows(self) -> int:
        """The number of scored rows."""
        return self.label_counts.rows["used"]

    @property
    def total_weight(self) -> float:
        """The weight of all scored rows."""
        return float(self.sums.classifiers[0].denominators[0, 0])


def assess(
    reduce: Reduce,
    names: Sequence[str],
    taxonomy: Taxonomy,
    reference: Nodes | None,
    options: EvaluateOptions,
    distances: ListedDistance | None = None,
    penalties: Penalties | None = None,
) -> Assessment:
    """Measure some classifiers, and the baselines, on a table of grouped counts.

    Parameters
    ----------
    reduce : Reduce
        Access to the table, whose columns `hierspark.evaluation.grouped_counts` lists.
    names : sequence of str
        The classifiers whose predictions are in `prediction_0`, `prediction_1`, ...
    taxonomy : Taxonomy
    reference : Nodes or None
        Stored marginals to weigh the edges by. None uses the table's own labels.
    options : EvaluateOptions
    distances : ListedDistance, optional
        The user's node distances, for `structured_distance`.
    penalties : Penalties, optional
        The prices of mistakes, for `business_risk`.

    Returns
    -------
    Assessment
    """
    # What is given to `reduce` may be pickled, so it must not hold `options` and their DataFrames.
    n_slice_columns = len(options.slice_col)
    slices = reduce(lambda table: SliceValues.of(_checked(table), n_slice_columns))
    label_counts = sum_label_counts(reduce, taxonomy, options.on_invalid)
    if not label_counts.mass.rows:
        raise InputError("Every row has the weight 0. Check --weight-col.")

    weighting = choose_weighting(label_counts.marginals, reference, options)
    nodes = weighting.nodes
    if options.estimator == "plug-in":
        weights = EdgeWeights.plug_in(nodes.marginals)
    else:
        weights = weighting.edge_weights
    distance = choose_distance(nodes.given, distances, options)
    reader = GroupedCountsReader(
        label_counts.codes, nodes.relabelling, weights, len(names), slices.by_column, distance
    )
    if penalties is not None:
        reader.penalties = penalties.relabelled(nodes.relabelling)
    reader.baselines = baseline_predictions(
        weights,
        nodes.relabelling.marginals(label_counts.mass),
        reader.counted,
        label_counts.marginals.is_single_path,
    )

    if options.ranked:  # a gate keeps its metric on a night when every ranking is shorter
        gated = (rank_of(gate.metric) for gate in options.gates)
        reader.n_ranks = max([reduce(LongestRanking.of).length, *gated])

    metrics = metric_names(taxonomy.depth.max(), penalties is not None, reader.n_ranks)
    comparisons = _choose_comparisons(names, options.champion)
    sums = reduce(lambda table: compute_sums(reader.read(table), metrics, comparisons))

    own = (nodes.marginals, nodes.relabelling.marginals(nodes.given)) if weighting.is_own else None
    estimator = VarianceEstimator(sums, metrics, comparisons, own, reader.penalties)
    variances = reduce(lambda table: estimator.compute(reader.read(table)))
    return Assessment(
        names=tuple(names),
        options=options,
        label_counts=label_counts,
        weighting=weighting,
        reader=replace(reader, _last_read=None),  # without the cached table
        metric_names=metrics,
        comparisons=comparisons,
        sums=sums,
        variances=variances,
        penalties=penalties,
    )


def _checked(table: pa.Table) -> pa.Table:
    """Refuse 0/1 vectors, and bad weights and confidences, which are marked NaN and bin −1."""
    if not pc.all(pc.is_finite(table["weight"]), min_count=0).as_py():
        raise InputError(BAD_WEIGHT)
    for name in table.column_names:
        if name.startswith("confidence") and pc.any(pc.less(table[name], 0)).as_py():
            raise InputError("A --confidence-col holds a value outside 0 to 1. Give probabilities.")
        if name.startswith("prediction"):
            refuse_indicator_vectors(table[name], "The predictions")
    return table


def _choose_comparisons(names: Sequence[str], champion: str | None) -> list[tuple[int, int]]:
    """Pair each challenger with the champion, or without one, each classifier with each other."""
    if champion is None:
        return [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
    return [(j, names.index(champion)) for j, name in enumerate(names) if name != champion]
