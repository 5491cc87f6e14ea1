"""Fitting a group of siblings whose rows do not fit one task.

Each pass over the pinned rows sums something on the executors, for the whole group at once.
"""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from hierspark.core import lbfgs
from hierspark.core.examples import Examples
from hierspark.core.linear import LinearFit, LinearSolver
from hierspark.core.naive_bayes import NaiveBayes, class_sums
from hierspark.core.primal import Primal
from hierspark.core.problems import Problems, family_of
from hierspark.spark.parcels import Keyed, collect_parcels, map_parcels
from hierspark.spark.training_rows import TrainingRows

_MOST_PARTS_ON_DRIVER = 4

Part = Callable[[sparse.csr_matrix, np.ndarray], tuple[Any, ...]]


def fit_data_parallel(
    rows: TrainingRows, problems: Problems, group: range, base: LinearSolver | NaiveBayes, seed: int
) -> LinearFit:
    """What `base` would fit if it could hold all the rows of the group's family."""
    total = _summing(rows, problems, group)
    if isinstance(base, NaiveBayes):
        return base.from_sums(*total(class_sums))

    primal, family_rows = Primal(base), problems.family_rows[family_of(problems, group)]
    with rows.cluster.stage(
        f"Training {len(group)} classifiers on {family_rows:,} rows, data-parallel"
    ):
        start, curvature = primal.start(
            *total(lambda x, costs: primal.survey(x, costs, family_rows, seed))
        )

        def objective(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return primal.regularised(
                weights, *total(lambda x, costs: primal.loss(weights, x, costs))
            )

        return primal.fit(*lbfgs.minimise(objective, start, curvature))


def _summing(
    rows: TrainingRows, problems: Problems, group: range
) -> Callable[[Part], tuple[Any, ...]]:
    """A function that adds up ``part(features, signed costs)`` over the family's rows."""
    family, cluster = family_of(problems, group), rows.cluster

    def select(batches: Iterator[Examples]) -> Keyed:
        for examples in batches:
            members = examples.take(problems.families_of(examples)[:, family].nonzero()[0])
            if len(members):
                yield (
                    0,
                    (members.features, problems.signed_costs(members, group).astype(np.float32)),
                )

    # Partitions are as many as the cores where the rows allow, since each sends a whole gradient.
    selected = cluster.pin(rows.map(select))

    def total(part: Part) -> tuple[Any, ...]:
        with cluster.briefly() as brief:
            shared = brief.share(part)
            sums = map_parcels(
                selected.coalesce(cluster.cores),
                lambda parcels: _added((key, shared.get()(*each)) for key, each in parcels),
            )
            if cluster.cores > _MOST_PARTS_ON_DRIVER:
                sums = map_parcels(sums.repartition(_MOST_PARTS_ON_DRIVER), _added)
            return reduce(_add, collect_parcels(sums))  # type: ignore[no-any-return]

    return total


def _added(parcels: Keyed) -> Keyed:
    results = (result for _, result in parcels)
    if (first := next(results, None)) is not None:
        yield 0, reduce(_add, results, first)


def _add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(operator.add, first, second))
