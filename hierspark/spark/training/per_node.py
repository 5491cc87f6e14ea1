"""Fitting a learner's binary problems across the executors.

A *sibling group* is a range of problems that train on the same rows, and a *chunk* is a part of one
group that is fitted in a single call. The chunks are packed into tasks, and one shuffle sends each
row to the tasks that need it.

A group that is too large for a task's memory is fitted from the task's disk. One that is too large
for the disk is fitted data-parallel. A scikit-learn base can do neither, and gets a sample.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hierspark.databricks import is_serverless
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.node_scorer import NodeClassifiers
from hierspark.learners.base.packing import CHUNK_SIZE, Plan, pack
from hierspark.learners.base.problems import (
    BaseClassifier,
    Problems,
    chunk_seed,
    fit_chunks,
    group_of,
)
from hierspark.learners.base.sklearn_classifiers import (
    NEEDS_TRUST,
    SklearnBase,
    SklearnClassifiers,
    make_estimator,
)
from hierspark.learners.base.spill import spilled
from hierspark.linear.dual import LinearFit, LinearSolver
from hierspark.linear.naive_bayes import NaiveBayes
from hierspark.linear.primal import Loss, Primal
from hierspark.linear.pruning import Pruning
from hierspark.options.training import TrainOptions
from hierspark.spark.runtime.pickled_records import Keyed, by_key, collect_records, map_records
from hierspark.spark.runtime.placement import partition_keys
from hierspark.spark.training.data_parallel import fit_data_parallel
from hierspark.spark.training.rows import TrainingRows

# A smaller weight moves a probability by a few thousandths, for a feature of typical size.
_MIN_WEIGHT = 0.04
_MAX_WEIGHTS = 25_000_000  # the most that a worker of 1 GB can predict with
# A task holds each feature entry several times: as received, concatenated, selected for a group and
# renumbered. It also holds the dual variables of each row.
_MEMORY_BYTES_PER_ENTRY, _MEMORY_BYTES_PER_ROW = 28, 500
_MEMORY_BYTES_PER_CLASS = 12  # for each row of a multiclass scikit-learn fit
_DISK_BYTES_PER_ENTRY, _DISK_BYTES_PER_ROW = 8, 250


@dataclass(frozen=True)
class BaseDefaults:
    """The defaults of a base classifier.

    Attributes
    ----------
    c : float or None
        The first value of C to try. None for a scikit-learn classifier, which has no C to tune.
    temperature : float
        The temperature that suits its margins before calibration.
    """

    c: float | None
    temperature: float


_BASE_DEFAULTS = {
    "svm": BaseDefaults(c=0.7, temperature=0.25),
    "logistic": BaseDefaults(c=30, temperature=1),
    "naive-bayes": BaseDefaults(c=1, temperature=1),
}


def base_defaults(options: TrainOptions) -> BaseDefaults:
    """Look up the defaults of the base classifier that `options` chooses."""
    if options.has_built_in_base:
        return _BASE_DEFAULTS[options.base or "svm"]
    return BaseDefaults(c=None, temperature=1)


def fit_classifiers(
    rows: TrainingRows,
    problems: Problems,
    options: TrainOptions,
    c: float | None,
    multiclass: bool = False,
) -> tuple[NodeClassifiers, dict[str, Any]]:
    """Fit a classifier to each problem.

    Parameters
    ----------
    rows : TrainingRows
        The training rows.
    problems : Problems
        The learner's binary problems.
    options : TrainOptions
        The base classifier, the seed, and the memory and disk of a task.
    c : float or None
        The weight of the loss against the regulariser. None for a scikit-learn base.
    multiclass : bool
        Treat the problems of a sibling group as the classes of one classifier. The linear solver
        still fits each class against the rest.

    Returns
    -------
    classifiers : LinearClassifiers or SklearnClassifiers
        The fitted classifiers.
    summary : dict
        Entries for the model's training summary.
    """
    if c is None:
        return _fit_sklearn(rows, problems, options, multiclass)
    base: LinearSolver | NaiveBayes
    if options.base == "naive-bayes":
        base = NaiveBayes(1 / c, multiclass)
        max_disk_rows = 0  # it needs one pass, for which the rows are best left where they are
    else:
        loss: Loss = "logistic" if options.base == "logistic" else "svm"
        pruning = _pruning(rows, problems, options)
        base = LinearSolver(rows.n_features, Primal(loss, c), pruning=pruning)
        max_disk_rows = _max_rows_on_disk(rows, options)
    max_rows = _max_rows_in_memory(rows, options)
    plan = pack(problems, rows.cluster.cores, max_rows)
    plan, n_spilled = plan.with_spills(problems, rows.cluster.cores, max_disk_rows)
    if plan.oversized:
        rows = rows.persisted()
    block_rows = max(1, max_rows // 4)
    fits = _fit_in_tasks(rows, _Trainer(problems, base, plan, options.seed, n_spilled, block_rows))
    for chunk in plan.oversized:
        fits[chunk] = fit_data_parallel(rows, problems, chunk, base, options.seed)
    classifiers = LinearClassifiers.of(problems.offsets, rows.n_features, fits)
    return classifiers, {
        "classifiers": sum(map(len, fits)),
        "from_disk": sum(len(chunk) for chunks in plan.tasks[:n_spilled] for chunk in chunks),
        "data_parallel": sum(map(len, plan.oversized)),
        "not_converged": sum(int((~fit.converged).sum()) for fit in fits.values()),
        "weights": classifiers.weights.nnz,
    }


def _fit_sklearn(
    rows: TrainingRows, problems: Problems, options: TrainOptions, multiclass: bool
) -> tuple[NodeClassifiers, dict[str, Any]]:
    """Do the work of `fit_classifiers` for a scikit-learn base."""
    base = SklearnBase(make_estimator(options.base, options.base_param), multiclass)
    if multiclass:  # one estimator needs a whole sibling group
        chunk_size = int(np.diff(problems.offsets).max(initial=1))
        max_rows = _max_rows_in_memory(rows, options, n_classes=chunk_size)
    else:  # unlike the built-in solver, estimators gain nothing from being fitted together
        chunk_size = CHUNK_SIZE // 4
        max_rows = _max_rows_in_memory(rows, options)
    plan = pack(problems, 2 * rows.cluster.cores, max_rows, chunk_size)
    plan, fractions = plan.with_samples(problems, max_rows)
    trainer = _Trainer(problems, base, plan, options.seed, sample_fractions=fractions)
    fits = _fit_in_tasks(rows, trainer)
    n_sampled = sum(len(fits.get(chunk, ())) for task in fractions for chunk in plan.tasks[task])
    notes = [NEEDS_TRUST]
    if n_sampled:
        notes.append(
            f"{n_sampled:,} classifiers were fitted on a random sample of about {max_rows:,} rows, "
            "as their rows do not fit one task. Raise --task-memory, or use a built-in --base."
        )
    return SklearnClassifiers.of(problems.offsets, fits), {
        "classifiers": sum(map(len, fits.values())),
        "sampled": n_sampled,
        "not_converged": sum(not fitted.converged for fit in fits.values() for fitted in fit),
        "notes": notes,
    }


def _pruning(rows: TrainingRows, problems: Problems, options: TrainOptions) -> Pruning:
    """Choose the rule that keeps the number of weights within ``--max-weights``."""
    problem_rows = np.repeat(problems.group_rows, np.diff(problems.offsets))
    problem_features = np.minimum(rows.n_features, problem_rows * rows.entries_per_row)
    max_weights = int(rows.weight_share * (options.max_weights or _MAX_WEIGHTS))
    min_weight = _MIN_WEIGHT * base_defaults(options).temperature
    pruning = Pruning.within(max_weights, min_weight, problem_rows, problem_features)
    return replace(pruning, needed=rows.needed_features)


def _max_rows_in_memory(rows: TrainingRows, options: TrainOptions, n_classes: int = 0) -> int:
    """Estimate the number of rows that fit in ``--task-memory``."""
    row_bytes = _MEMORY_BYTES_PER_ROW + _MEMORY_BYTES_PER_ENTRY * rows.entries_per_row
    row_bytes += _MEMORY_BYTES_PER_CLASS * n_classes
    return max(1, int(options.task_memory * 1e6 / row_bytes))


def _max_rows_on_disk(rows: TrainingRows, options: TrainOptions) -> int:
    """Estimate the number of rows that fit in ``--task-disk``."""
    default = 0 if is_serverless() else 8000  # on serverless, a task's 1 GB covers its disk too
    megabytes = default if options.task_disk is None else options.task_disk
    row_bytes = _DISK_BYTES_PER_ROW + _DISK_BYTES_PER_ENTRY * rows.entries_per_row
    return int(1e6 * megabytes / row_bytes)


@dataclass(frozen=True)
class _Trainer:
    """The work of the executors: `route` runs before the shuffle, and `fit` after it.

    Attributes
    ----------
    n_spilled : int
        The number of tasks, at the start of the plan, that keep their rows on disk.
    block_rows : int
        About how many of its rows such a task reads at a time.
    sample_fractions : dict of int to float
        For the tasks that get only a sample of their rows, the fraction to sample.
    """

    problems: Problems
    base: BaseClassifier[Any]
    plan: Plan
    seed: int
    n_spilled: int = 0
    block_rows: int = 1
    sample_fractions: dict[int, float] = field(default_factory=dict)

    def route(self, batches: Iterator[TrainingBatch], keys: np.ndarray) -> Keyed:
        """Yield the rows that each task needs of each batch, under the task's entry of `keys`."""
        for batch in batches:
            needs = (self.problems.groups_of(batch) @ self.plan.tasks_of_group).tocsc()
            for task in np.flatnonzero(np.diff(needs.indptr)).tolist():
                rows = needs.indices[needs.indptr[task] : needs.indptr[task + 1]]
                if task in self.sample_fractions:  # the run's own seed selects the held-out rows
                    is_sampled = batch.validation_mask(self.sample_fractions[task], self.seed + 1)
                    rows = rows[is_sampled[rows]]
                yield keys[task], (task, batch.take(rows))

    def fit(self, records: Keyed) -> Keyed:
        """Fit the tasks whose rows are in `records`. Yield for each a dict from chunk to fit."""
        for task, batches in by_key(content for _, content in records):
            chunks = self.plan.tasks[task]
            if task < self.n_spilled:
                fits = list(self._fit_from_disk(batches, chunks))
            else:
                batch = TrainingBatch.concatenate(list(batches))
                fits = fit_chunks(self.problems, self.base, batch, chunks, self.seed)
            yield 0, dict(zip(chunks, fits, strict=True))

    def _fit_from_disk(
        self, batches: Iterable[TrainingBatch], chunks: list[range]
    ) -> Iterator[LinearFit]:
        """Write one sibling group's rows to disk, and fit each of `chunks` from there."""
        assert isinstance(self.base, LinearSolver)
        n_rows = self.problems.group_rows[group_of(self.problems, chunks[0])]
        with spilled(batches, math.ceil(n_rows / self.block_rows)) as blocks:
            for chunk in chunks:
                for block in blocks:
                    block.start(self.problems.signed_costs(block.without_features(), chunk))
                openers = [block.open for block in blocks]
                yield self.base.fit_blocks(openers, len(chunk), chunk_seed(chunk, self.seed))


def _fit_in_tasks(rows: TrainingRows, trainer: _Trainer) -> dict[range, Any]:
    """Run the tasks of the trainer's plan, and collect the fit of each chunk."""
    if not trainer.plan.tasks:
        return {}
    broadcast = rows.cluster.broadcast(trainer)
    keys = partition_keys(len(trainer.plan.tasks))
    routed = rows.map(
        lambda batches: broadcast.get().route(batches, keys), is_large=trainer.n_spilled > 0
    )
    results = map_records(
        routed.repartition(len(trainer.plan.tasks), "key"),
        lambda records: broadcast.get().fit(records),
    )
    return {chunk: fit for fits in collect_records(results) for chunk, fit in fits.items()}
