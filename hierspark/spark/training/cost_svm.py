"""Fitting the cost-sensitive SVM: in one task where the rows fit, and otherwise split by rows."""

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
from hierspark.learners.cost_svm.sharded import Round, Shard, Totals, solve_split
from hierspark.learners.cost_svm.solver import INTERCEPT, Block, CostSvm, Solution, pruned
from hierspark.options.training import TrainOptions
from hierspark.spark.runtime.pickled_records import (
    Keyed,
    collect_records,
    map_records,
    merged,
    total,
)
from hierspark.spark.runtime.placement import partition_keys
from hierspark.spark.training.rows import TrainingRows
from hierspark.spark.training.tuning import Fitted, Learner

_FIRST_C, _TEMPERATURE = 0.4, 0.8
_MIN_WEIGHT = 0.02  # margins are in nats, so a smaller weight hardly moves a probability
# A row in a task: its entries as they came and as the solver reads them, and a usual row's duals.
_BYTES_PER_ENTRY, _BYTES_PER_DUAL, _USUAL_DUALS, _BYTES_PER_ROW = 20, 24, 64, 100


def cost_svm(all_rows: TrainingRows, options: TrainOptions) -> Learner:
    """The learner. It refuses now, and not after tuning, what cannot fit."""
    regulariser: Regulariser = options.regulariser or "tree"
    _Budget.of(all_rows, CompressedTree.of(all_rows.marginals, regulariser), options)

    def fit(rows: TrainingRows, c: float) -> Fitted:
        problem = CostSvm(rows.marginals, regulariser, c)
        budget = _Budget.of(rows, problem.skeleton, options)
        solve = _solve_in_one_task if budget.shards == 1 else _solve_split
        weights, summary = rows.cluster.restarting(
            lambda: solve(rows, problem, budget, options.seed)
        )
        bias, calibration = INTERCEPT * weights[-1].toarray()[0], CostSvmCalibrator.at(_TEMPERATURE)
        scorer = CostSvmScorer(rows.marginals, regulariser, weights[:-1], bias, calibration)
        return Fitted(scorer, {"regulariser": regulariser, **summary})

    return Learner(fit, _FIRST_C)


@dataclass(frozen=True)
class _Budget:
    """How many `shards` the rows need, and a task's room for dense and for pruned weights."""

    shards: int
    dense_bytes: float
    most_weights: float

    @staticmethod
    def of(rows: TrainingRows, skeleton: CompressedTree, options: TrainOptions) -> "_Budget":
        memory, slots, labels = options.task_memory * 1e6, len(skeleton), len(skeleton.labels)
        has_costs = bool(options.costs_from or options.costs_col)
        table = 0 if has_costs else 4 * slots * labels
        row_bytes = rows.marginals.rows * (
            _BYTES_PER_ROW
            + _BYTES_PER_ENTRY * rows.entries_per_row
            + _BYTES_PER_DUAL * min(slots, _USUAL_DUALS)
            + 4 * slots * has_costs
        )
        most_weights = memory / 32  # 8 bytes each, copied on their way to the driver
        if table + row_bytes <= 0.8 * memory:
            return _Budget(1, memory - table - row_bytes, most_weights)
        # Split training holds all weights densely: as sent, as opened, and as changed.
        per_feature, room = 3 * 4 * slots, 0.75 * memory - table
        weights = per_feature * (rows.features + 1)
        if weights <= room:
            shards = math.ceil(row_bytes / (memory - table - weights))
            return _Budget(max(shards, 2), weights, most_weights)
        needed = min((table + row_bytes) / 0.8, (table + weights) / 0.75) / 1e6
        most = int(room / per_feature) - 1
        fewer = f"at most {most:,} features" if most > 0 else "fewer labels and features"
        raise InputError(
            f"--learner cost-svm cannot fit {rows.features:,} features by {labels:,} labels, for "
            f"{rows.marginals.rows:,} rows, in a task of {options.task_memory:g} MB. Use --learner "
            f"one-vs-rest, or {fewer} (--max-features), or --task-memory {math.ceil(needed)}."
        )


_Result = tuple[sparse.csr_matrix, dict[str, Any]]


def _result(solution: Solution, budget: _Budget) -> _Result:
    weights = pruned(solution.weights, _MIN_WEIGHT, budget.most_weights)
    return weights, {
        "shards": budget.shards,
        "passes": solution.passes,
        "not_converged": int(not solution.converged),
        "duals": solution.duals,
        "weights": weights.nnz,
    }


def _solve_in_one_task(rows: TrainingRows, problem: CostSvm, budget: _Budget, seed: int) -> _Result:
    shared = rows.cluster.broadcast(problem)

    def solve(records: Keyed) -> Keyed:
        for key, block in _blocks(shared.get(), records):
            yield key, _result(shared.get().solve(block, budget.dense_bytes, seed), budget)

    results: list[_Result] = collect_records(map_records(_dealt(rows, 1), solve))
    return results[0]


def _solve_split(rows: TrainingRows, problem: CostSvm, budget: _Budget, seed: int) -> _Result:
    cluster, shared = rows.cluster, rows.cluster.broadcast(problem)
    shards = map_records(
        _dealt(rows, budget.shards),
        lambda records: ((key, Shard.of(block)) for key, block in _blocks(shared.get(), records)),
    )
    with ExitStack() as last_round:

        def run(advance: Round) -> Totals:
            nonlocal shards
            with last_round.pop_all():
                brief = last_round.enter_context(cluster.briefly())
                step = brief.broadcast(advance)
                shards = brief.checkpoint(
                    map_records(shards, lambda records: ((k, step.get()(s)) for k, s in records))
                )
            sums = map_records(shards, lambda records: merged((k, s.totals()) for k, s in records))
            return total(sums, budget.shards)

        solution = solve_split(problem.skeleton, rows.features, budget.shards, run, seed)
    return _result(solution, budget)


def _dealt(rows: TrainingRows, shards: int) -> DataFrame:
    """A partition for each shard. A row's shard depends on its content alone."""
    keys, labels = partition_keys(shards).tolist(), rows.marginals.direct_count > 0

    def deal(batches: Iterator[TrainingBatch]) -> Keyed:
        for examples in batches:
            if examples.costs is not None:  # the other nodes' costs stay out of the shuffle
                examples = replace(examples, costs=examples.costs.multiply(labels).tocsr())
                examples.costs.eliminate_zeros()  # type: ignore[union-attr]
            shard = (examples.keys + examples.labels) % shards
            for at in np.unique(shard).tolist():
                yield keys[at], examples.take(np.flatnonzero(shard == at))

    return rows.map(deal).repartition(shards, "key").sortWithinPartitions("key")


def _blocks(problem: CostSvm, records: Keyed) -> Iterator[tuple[int, Block]]:
    for key, group in groupby(records, operator.itemgetter(0)):
        yield key, problem.block(examples for _, examples in group)
