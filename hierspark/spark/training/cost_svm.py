"""Fitting the cost-sensitive SVM on Spark: in one task where the rows fit, and otherwise in shards.

A *shard* is a subset of the rows that fits one task's memory (`--task-memory`). With several, the
driver sends the weights to every shard, each improves its rows' dual variables, and the driver adds
up the results; that is one *round*. The model has a weight for each feature and each *vertex* of a
`CompressedTree`, so the number of vertices decides most of the memory that a task needs.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from scipy import sparse

from hierspark.errors import InputError
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.cost_svm.calibration import CostSvmCalibrator
from hierspark.learners.cost_svm.compressed_tree import CompressedTree, Regulariser
from hierspark.learners.cost_svm.scorer import CostSvmScorer
from hierspark.learners.cost_svm.sharded import Round, Shard, Totals, solve_sharded
from hierspark.learners.cost_svm.solver import INTERCEPT, Block, CostSvm, Solution, prune
from hierspark.options.training import TrainOptions
from hierspark.spark.runtime.pickled_records import (
    Keyed,
    collect_records,
    map_records,
    merged,
    total,
)
from hierspark.spark.runtime.placement import partition_keys
from hierspark.spark.training.learner import Fitted, Learner
from hierspark.spark.training.rows import TrainingRows

_FIRST_C = 0.4
_DEFAULT_TEMPERATURE = 0.8
_MIN_WEIGHT = 0.02  # margins are in nats, so a smaller weight hardly moves a probability

# The memory that a row takes in a task.
_BYTES_PER_ROW = 100
_BYTES_PER_ENTRY = 20  # a non-zero feature, as it arrived and as the solver reads it
_BYTES_PER_DUAL = 24
_TYPICAL_DUALS_PER_ROW = 64

# The pruned weights, as (features + 1) × vertices, and the entries of the training summary.
_Result = tuple[sparse.csr_matrix, dict[str, Any]]


def cost_svm(all_rows: TrainingRows, options: TrainOptions) -> Learner:
    """Build the learner for `--learner cost-svm`.

    Parameters
    ----------
    all_rows : TrainingRows
        The whole training set. Tuning fits subsets of it first.
    options : TrainOptions

    Returns
    -------
    Learner

    Raises
    ------
    InputError
        If `all_rows` cannot be fitted in the tasks' memory. This is checked before any tuning.
    """
    regulariser: Regulariser = options.regulariser or "tree"
    _MemoryPlan.of(all_rows, CompressedTree.of(all_rows.marginals, regulariser), options)

    def fit(rows: TrainingRows, c: float) -> Fitted:
        problem = CostSvm(rows.marginals, regulariser, c, bool(options.costs_col), rows.penalties)
        plan = _MemoryPlan.of(rows, problem.tree, options)
        solve = _solve_in_one_task if plan.n_shards == 1 else _solve_in_shards
        weights, summary = rows.cluster.restarting(lambda: solve(rows, problem, plan, options.seed))
        bias = INTERCEPT * weights[-1].toarray()[0]
        calibration = CostSvmCalibrator.at(_DEFAULT_TEMPERATURE)
        scorer = CostSvmScorer(rows.marginals, regulariser, weights[:-1], bias, calibration)
        return Fitted(scorer, {"regulariser": regulariser, **summary})

    return Learner(fit, _FIRST_C)


@dataclass(frozen=True)
class _MemoryPlan:
    """How a fit stays within the memory of a task.

    Attributes
    ----------
    n_shards : int
        How many tasks the rows need.
    dense_bytes : float
        A task's room for dense weights.
    max_weights : float
        How many weights the pruned model may have.
    """

    n_shards: int
    dense_bytes: float
    max_weights: float

    @staticmethod
    def of(rows: TrainingRows, tree: CompressedTree, options: TrainOptions) -> _MemoryPlan:
        """Plan for as few shards as possible, or raise `InputError` if no number is enough."""
        memory = options.task_memory * 1e6
        max_weights = memory / 32  # 8 bytes each, copied on their way to the driver
        n_vertices, n_labels = len(tree), len(tree.labels)
        bytes_per_row = (
            _BYTES_PER_ROW
            + _BYTES_PER_ENTRY * rows.entries_per_row
            + _BYTES_PER_DUAL * min(n_vertices, _TYPICAL_DUALS_PER_ROW)
        )
        # Each row has costs of its own, or else every task holds a table of the labels' costs.
        if options.costs_from or options.costs_col:
            bytes_per_row += 4 * n_vertices
            table_bytes = 0
        else:
            table_bytes = 4 * n_vertices * n_labels
        row_bytes = rows.marginals.rows * bytes_per_row
        if table_bytes + row_bytes <= 0.8 * memory:
            return _MemoryPlan(1, memory - table_bytes - row_bytes, max_weights)

        # A shard holds all weights densely, three times: pickled, unpickled and updated.
        bytes_per_feature = 3 * 4 * n_vertices
        weight_bytes = bytes_per_feature * (rows.n_features + 1)
        room_for_weights = 0.75 * memory - table_bytes
        if weight_bytes <= room_for_weights:
            n_shards = math.ceil(row_bytes / (memory - table_bytes - weight_bytes))
            return _MemoryPlan(max(n_shards, 2), weight_bytes, max_weights)

        needed_mb = min((table_bytes + row_bytes) / 0.8, (table_bytes + weight_bytes) / 0.75) / 1e6
        max_features = int(room_for_weights / bytes_per_feature) - 1
        fewer = "fewer labels and features"
        if max_features > 0:
            fewer = f"at most {max_features:,} features"
        raise InputError(
            f"--learner cost-svm cannot fit {rows.n_features:,} features by {n_labels:,} labels, "
            f"for {rows.marginals.rows:,} rows, in a task of {options.task_memory:g} MB. Use "
            f"--learner one-vs-rest, or {fewer} (--max-features), or raise --task-memory to "
            f"{math.ceil(needed_mb)}."
        )


def _solve_in_one_task(
    rows: TrainingRows, problem: CostSvm, plan: _MemoryPlan, seed: int
) -> _Result:
    """Move all rows to one task, and solve and prune there."""
    broadcast = rows.cluster.broadcast(problem)

    def solve(records: Keyed) -> Keyed:
        for key, block in _blocks(broadcast.get(), records):
            yield key, _result(broadcast.get().solve(block, plan.dense_bytes, seed), plan)

    results: list[_Result] = collect_records(map_records(_partition_by_shard(rows, 1), solve))
    return results[0]


def _solve_in_shards(rows: TrainingRows, problem: CostSvm, plan: _MemoryPlan, seed: int) -> _Result:
    """Run a Spark job for each round, keeping the shards on the executors in between."""
    broadcast = rows.cluster.broadcast(problem)

    def start(records: Keyed) -> Keyed:
        return ((key, Shard.of(block)) for key, block in _blocks(broadcast.get(), records))

    def add_up(records: Keyed) -> Keyed:
        return merged((key, shard.totals()) for key, shard in records)

    shards = map_records(_partition_by_shard(rows, plan.n_shards), start)
    with ExitStack() as latest_round:

        def run_round(advance: Round) -> Totals:
            nonlocal shards
            # The previous round's checkpoint and broadcast are freed once this round's exist.
            with latest_round.pop_all():
                cluster = latest_round.enter_context(rows.cluster.briefly())
                step = cluster.broadcast(advance)
                advanced = map_records(
                    shards, lambda records: ((key, step.get()(shard)) for key, shard in records)
                )
                shards = cluster.checkpoint(advanced)
            return total(map_records(shards, add_up), plan.n_shards)

        solution = solve_sharded(problem.tree, rows.n_features, plan.n_shards, run_round, seed)
    return _result(solution, plan)


def _partition_by_shard(rows: TrainingRows, n_shards: int) -> DataFrame:
    """Shuffle the rows into a partition for each shard. A row's contents alone choose its shard."""
    keys = partition_keys(n_shards).tolist()
    is_label = rows.marginals.direct_count > 0

    def split(batches: Iterator[TrainingBatch]) -> Keyed:
        for batch in batches:
            if batch.costs is not None:  # the other nodes' costs stay out of the shuffle
                label_costs = batch.costs.multiply(is_label).tocsr()
                label_costs.eliminate_zeros()
                batch = replace(batch, costs=label_costs)
            shard_of_row = (batch.keys + batch.labels) % n_shards
            for shard in np.unique(shard_of_row).tolist():
                yield keys[shard], batch.take(np.flatnonzero(shard_of_row == shard))

    return rows.map(split).repartition(n_shards, "key").sortWithinPartitions("key")


def _blocks(problem: CostSvm, records: Keyed) -> Iterator[tuple[int, Block]]:
    """Join each key's batches into one block. The records must be sorted by key."""
    for key, group in groupby(records, operator.itemgetter(0)):
        yield key, problem.block(batch for _, batch in group)


def _result(solution: Solution, plan: _MemoryPlan) -> _Result:
    """Prune a solution's weights, and summarise the fit."""
    weights = prune(solution.weights, _MIN_WEIGHT, plan.max_weights)
    return weights, {
        "shards": plan.n_shards,
        "passes": solution.n_passes,
        "not_converged": int(not solution.converged),
        "duals": solution.n_duals,
        "weights": weights.nnz,
    }
