"""Fitting many binary problems over the executors.

Rows are shuffled, once, to the tasks that own the families on their path. A family too large for a
task's memory is solved from its disk, and one too large for that, data-parallel. A scikit-learn
base can do neither, and gets a sample.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hierspark.databricks import is_serverless
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.packing import SIBLINGS_AT_ONCE, Plan, pack
from hierspark.learners.base.problems import Base, Problems, family_of, fit_groups, seed_of
from hierspark.learners.base.sklearn_classifiers import (
    NEEDS_TRUST,
    SklearnBase,
    SklearnClassifiers,
    make_estimator,
)
from hierspark.learners.base.spill import spilled
from hierspark.learners.tree.scorer import NodeClassifiers
from hierspark.linear.dual import LinearSolver
from hierspark.linear.naive_bayes import NaiveBayes
from hierspark.linear.primal import Loss, Primal
from hierspark.linear.pruning import Pruning
from hierspark.options.training import TrainOptions
from hierspark.spark.runtime.pickled_records import Keyed, by_key, collect_records, map_records
from hierspark.spark.runtime.placement import partition_keys
from hierspark.spark.training.data_parallel import fit_data_parallel
from hierspark.spark.training.rows import TrainingRows


@dataclass(frozen=True)
class BaseDefaults:
    """Where the search for C starts, and the temperature that suits the base's margins."""

    c: float | None
    temperature: float


_DEFAULTS = {
    "svm": BaseDefaults(0.7, 0.25),
    "logistic": BaseDefaults(30, 1),
    "naive-bayes": BaseDefaults(1, 1),
}
# A smaller weight moves a probability by a few thousandths, for a feature of typical size.
_MIN_WEIGHT = 0.04
_MAX_WEIGHTS = 25_000_000  # what a worker of 1 GB can predict with
# A row in a task: its entries in the parcels, joined, by family and renumbered, and its duals.
_BYTES_PER_ENTRY, _BYTES_PER_ROW = 28, 500
_STORED_BYTES_PER_ENTRY, _STORED_BYTES_PER_ROW = 8, 250
_BYTES_PER_CLASS = 12


def base_defaults(options: TrainOptions) -> BaseDefaults:
    """For the chosen base. A scikit-learn classifier has no C to search for."""
    return _DEFAULTS[options.base or "svm"] if options.has_built_in_base else BaseDefaults(None, 1)


def fit_classifiers(
    rows: TrainingRows,
    problems: Problems,
    options: TrainOptions,
    c: float | None,
    multiclass: bool = False,
) -> tuple[NodeClassifiers, dict[str, Any]]:
    """A classifier for each problem, and what the training summary should say of them.

    If `multiclass`, a family's problems are the classes of one classifier. The linear solver fits
    those one against the rest.
    """
    row_bytes = _BYTES_PER_ROW + _BYTES_PER_ENTRY * rows.entries_per_row
    if c is None:
        return _fit_estimators(rows, problems, options, row_bytes, multiclass)
    loss: Loss = "logistic" if options.base == "logistic" else "svm"
    base = (
        NaiveBayes(1 / c, multiclass)
        if options.base == "naive-bayes"
        else LinearSolver(rows.features, Primal(loss, c), pruning=_pruning(rows, problems, options))
    )
    most_rows = _most_rows(options, row_bytes)
    plan = pack(problems, rows.cluster.cores, most_rows)
    # Naive Bayes needs one pass, for which the rows are best left where they are.
    disk = _disk_bytes(options) * isinstance(base, LinearSolver)
    stored_bytes = _STORED_BYTES_PER_ROW + _STORED_BYTES_PER_ENTRY * rows.entries_per_row
    plan, spills = plan.with_spills(problems, rows.cluster.cores, int(disk / stored_bytes))
    rows = rows.persisted() if plan.oversized else rows
    trainer = _Trainer(problems, base, plan, options.seed, {}, spills, max(1, most_rows // 4))
    fits = _fit_in_tasks(rows, trainer)
    for group in plan.oversized:
        fits[group] = fit_data_parallel(rows, problems, group, base, options.seed)
    bank = LinearClassifiers.of(problems.offsets, rows.features, fits)
    return bank, {
        "classifiers": sum(map(len, fits)),
        "from_disk": sum(len(group) for groups in plan.tasks[:spills] for group in groups),
        "data_parallel": sum(map(len, plan.oversized)),
        "not_converged": sum(int((~fit.converged).sum()) for fit in fits.values()),
        "weights": bank.weights.nnz,
    }


def _pruning(rows: TrainingRows, problems: Problems, options: TrainOptions) -> Pruning:
    sizes = np.repeat(problems.family_rows, np.diff(problems.offsets))
    features = np.minimum(rows.features, sizes * rows.entries_per_row)
    least = _MIN_WEIGHT * base_defaults(options).temperature
    pruning = Pruning.within(options.max_weights or _MAX_WEIGHTS, least, sizes, features)
    return replace(pruning, needed=rows.needed_features)


def _disk_bytes(options: TrainOptions) -> float:
    default = 0 if is_serverless() else 8000  # there a task's 1 GB covers its disk too
    return 1e6 * (default if options.task_disk is None else options.task_disk)


def _most_rows(options: TrainOptions, row_bytes: float) -> int:
    return max(1, int(options.task_memory * 1e6 / row_bytes))


def _fit_estimators(
    rows: TrainingRows,
    problems: Problems,
    options: TrainOptions,
    row_bytes: float,
    multiclass: bool,
) -> tuple[NodeClassifiers, dict[str, Any]]:
    base = SklearnBase(make_estimator(options.base, options.base_param), multiclass)
    # Unlike the built-in solver, these gain nothing from fitting siblings together.
    at_once = int(np.diff(problems.offsets).max(initial=1)) if multiclass else SIBLINGS_AT_ONCE // 4
    most_rows = _most_rows(options, row_bytes + multiclass * _BYTES_PER_CLASS * at_once)
    plan = pack(problems, 2 * rows.cluster.cores, most_rows, at_once)
    plan, shares = plan.with_samples(problems, most_rows)
    fits = _fit_in_tasks(rows, _Trainer(problems, base, plan, options.seed, shares))
    sampled = sum(len(fits.get(group, ())) for task in shares for group in plan.tasks[task])
    notes = [NEEDS_TRUST] + [
        f"{sampled:,} classifiers were fitted on a random sample of about {most_rows:,} rows, as "
        "their rows do not fit one task. Raise --task-memory, or use a built-in --base."
    ] * bool(sampled)
    return SklearnClassifiers.of(problems.offsets, fits), {
        "classifiers": sum(map(len, fits.values())),
        "sampled": sampled,
        "not_converged": sum(not each.converged for fit in fits.values() for each in fit),
        "notes": notes,
    }


@dataclass(frozen=True)
class _Trainer:
    """The executors' side. A task in `shares` gets only that share of its rows.

    The first `spills` tasks keep their rows on disk, in blocks of about `block_rows`.
    """

    problems: Problems
    base: Base[Any]
    plan: Plan
    seed: int
    shares: dict[int, float]
    spills: int = 0
    block_rows: int = 1

    def deal(self, batches: Iterator[TrainingBatch]) -> Keyed:
        """A parcel of rows for each batch and task."""
        keys = partition_keys(len(self.plan.tasks))
        for examples in batches:
            needs = (self.problems.families_of(examples) @ self.plan.tasks_of_family).tocsc()
            for task in np.flatnonzero(np.diff(needs.indptr)).tolist():
                rows = needs.indices[needs.indptr[task] : needs.indptr[task + 1]]
                if task in self.shares:
                    rows = rows[examples.validation_mask(self.shares[task], self.seed + 1)[rows]]
                yield keys[task], (task, examples.take(rows))

    def solve(self, records: Keyed) -> Keyed:
        """Each task's fits, by group."""
        for task, batches in by_key(content for _, content in records):
            groups = self.plan.tasks[task]
            if task < self.spills:
                fits = list(self._fit_from_disk(batches, groups))
            else:
                examples = TrainingBatch.concatenate(list(batches))
                fits = fit_groups(self.problems, self.base, examples, groups, self.seed)
            yield 0, dict(zip(groups, fits, strict=True))

    def _fit_from_disk(
        self, batches: Iterable[TrainingBatch], groups: list[range]
    ) -> Iterator[Any]:
        assert isinstance(self.base, LinearSolver)
        rows = self.problems.family_rows[family_of(self.problems, groups[0])]
        with spilled(batches, math.ceil(rows / self.block_rows)) as blocks:
            for group in groups:
                for block in blocks:
                    block.start(self.problems.signed_costs(block.without_features(), group))
                openers = [block.open for block in blocks]
                yield self.base.fit_blocks(openers, len(group), seed_of(group, self.seed))


def _fit_in_tasks(rows: TrainingRows, trainer: _Trainer) -> dict[range, Any]:
    if not trainer.plan.tasks:
        return {}
    shared = rows.cluster.broadcast(trainer)
    dealt = rows.map(lambda batches: shared.get().deal(batches), is_large=trainer.spills > 0)
    solved = map_records(
        dealt.repartition(len(trainer.plan.tasks), "key"),
        lambda records: shared.get().solve(records),
    )
    return {group: fit for fits in collect_records(solved) for group, fit in fits.items()}
