"""From cells to an `Assessment`: three passes, none of which needs all the cells in one place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from hierspark.compute.reduction import Reduce
from hierspark.errors import InputError
from hierspark.evaluation.distances import choose_distance
from hierspark.evaluation.distribution import best_constant
from hierspark.evaluation.grouped_counts import GroupedCountsReader
from hierspark.evaluation.metrics import divide, metric_names
from hierspark.evaluation.slices import Inventory
from hierspark.evaluation.structured_distance import ListedDistance
from hierspark.evaluation.sums import Sums, tally
from hierspark.evaluation.variances import Influences, Variances
from hierspark.labels.counts import LabelCounts, sum_label_counts
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.options.evaluation import EvaluateOptions
from hierspark.storage.nodes import Nodes
from hierspark.storage.weighting import Weighting, choose_weighting
from hierspark.taxonomy import Taxonomy

BASELINES = ("baseline_root", "baseline_constant")


@dataclass(frozen=True)
class Assessment:
    """Everything that was measured. Classifiers are numbered as `names`, then `BASELINES`."""

    names: tuple[str, ...]
    options: EvaluateOptions
    label_counts: LabelCounts
    weighting: Weighting
    reader: GroupedCountsReader
    metrics: list[str]
    comparisons: list[tuple[int, int]]
    tally: Sums
    spread: Variances
    auprc: dict[str, float] = field(default_factory=dict)  # of those that have scores

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy, with any added leaves."""
        return self.reader.weights.taxonomy

    @property
    def all_names(self) -> tuple[str, ...]:
        """The classifiers and the baselines."""
        return self.names + BASELINES

    @cached_property
    def own(self) -> Marginals:
        """The marginals of the assessed rows."""
        return self.weighting.nodes.relabelling.marginals(self.label_counts.marginals)

    @cached_property
    def values(self) -> np.ndarray:
        """(classifiers, metrics, segments), NaN where undefined."""
        return np.array(
            [divide(sums.numerators, sums.denominators) for sums in self.tally.classifiers]
        )

    @property
    def risks(self) -> np.ndarray:
        """Each classifier's calibrated risk over all rows."""
        return self.values[:, self.metrics.index("calibrated_risk"), 0]

    @property
    def total_weight(self) -> float:
        """Of all rows."""
        return float(self.tally.classifiers[0].denominators[0, 0])


def assess(
    reduce: Reduce,
    names: Sequence[str],
    taxonomy: Taxonomy,
    reference: Nodes | None,
    options: EvaluateOptions,
    distances: ListedDistance | None = None,
) -> Assessment:
    """Assess the classifiers `names`, whose predictions are in the cells in that order."""
    slice_columns = len(options.slice_col)
    inventory = reduce(lambda table: Inventory.of(table, slice_columns))
    label_counts = sum_label_counts(reduce, taxonomy, options.on_invalid)
    if not label_counts.mass.rows:
        raise InputError("Every row has the weight 0. Check --weight-col.")
    weighting = choose_weighting(label_counts.marginals, reference, options)
    nodes, is_plug_in = weighting.nodes, options.estimator == "plug-in"
    weights = EdgeWeights.plug_in(nodes.marginals) if is_plug_in else weighting.edge_weights

    distance = choose_distance(nodes.given, distances, options)
    reader = GroupedCountsReader(
        label_counts.codes, nodes.relabelling, weights, len(names), [], inventory.slices, distance
    )
    constant = best_constant(
        weights,
        nodes.relabelling.marginals(label_counts.mass),
        reader.counted,
        label_counts.marginals.is_single_path,
    )
    reader = replace(reader, constants=[LabelSets.of(weights.taxonomy, np.zeros(1, int)), constant])
    metrics, comparisons = metric_names(taxonomy.depth.max()), _comparisons(names, options.champion)
    sums = reduce(lambda table: tally(reader.read(table), metrics, comparisons))

    own = (nodes.marginals, nodes.relabelling.marginals(nodes.given)) if weighting.is_own else None
    influences = Influences(sums, metrics, comparisons, own)
    spread = reduce(lambda table: influences.spread(reader.read(table)))
    # A copy of the reader forgets the cells that it has read.
    return Assessment(
        tuple(names),
        options,
        label_counts,
        weighting,
        replace(reader, _last=None),
        metrics,
        comparisons,
        sums,
        spread,
    )


def _comparisons(names: Sequence[str], champion: str | None) -> list[tuple[int, int]]:
    """(classifier, versus): each challenger against the champion, or else every pair."""
    if champion is None:
        return [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
    return [(j, names.index(champion)) for j, name in enumerate(names) if name != champion]
