"""Training one-vs-rest over the executors.

Rows are featurised where they lie and shuffled, once, to the tasks that own the families on their
path. They travel as a few large parcels of sparse rows, which the JVM never has to unpack.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from scipy import sparse

from hierspark.core.branches import Branches
from hierspark.core.census import Census, LabelCodes
from hierspark.core.examples import Examples
from hierspark.core.linear import LinearFit, stack_fits
from hierspark.core.one_vs_rest import OneVsRest
from hierspark.core.packing import Plan, pack
from hierspark.model.classifier import Featuriser, Model
from hierspark.model.descent import BranchWeights
from hierspark.options.steps import TrainOptions
from hierspark.spark import arrow, columns
from hierspark.spark.arrow import Columns, TaskTable
from hierspark.spark.cluster import Cluster
from hierspark.spark.features import feature_columns, fit_features
from hierspark.spark.labels import census_of, label_of, usable_rows
from hierspark.spark.placement import partition_keys
from hierspark.spark.stored_costs import join_costs
from hierspark.taxonomy import Taxonomy

_TASK_BYTES = 600 << 20
_PARCELS = arrow.schema_of(key=T.IntegerType(), task=T.IntegerType(), parcel=T.BinaryType())


def train(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: TrainOptions
) -> tuple[Model, Census]:
    """Fit a model to the labelled rows of `frame`."""
    taxonomy.require_tree("Training")
    names = options.text_col or (options.features_col or "",)
    inputs = feature_columns(frame, names, is_text=bool(options.text_col))
    label = label_of(frame, options)
    census = census_of(cluster, frame, taxonomy, options)
    frame, marginals = usable_rows(frame, label, census), census.marginals

    named = [column.alias(f"feature_{at}") for at, column in enumerate(inputs)]
    rows = frame.select(label.alias("label"), *named)
    if options.costs_from:
        row_id = columns.spelled(frame, options.id_col, "id_col").alias("id")
        rows = frame.select(label.alias("label"), row_id, *named)
        rows = join_costs(cluster, rows, census, options).drop("id")

    fitted = fit_features(cluster, frame.select(*named), int(marginals.rows), options)
    branches = Branches.of(marginals)
    most_rows = int(_TASK_BYTES / (300 + 36 * fitted.entries_per_row))
    plan = pack(marginals, branches, cluster.cores, most_rows)
    trainer = _Trainer(
        census.codes,
        fitted.featuriser,
        len(inputs),
        plan,
        OneVsRest(marginals, branches, options.c, options.seed),
    )
    with cluster.stage(
        f"Training {branches.is_trained.sum():,} classifiers in {len(plan.tasks)} tasks"
    ):
        fit = _fit_branches(cluster, rows, trainer)

    place = sparse.identity(len(branches), np.float32, "csr")[
        :, np.flatnonzero(branches.is_trained)
    ]
    scorer = BranchWeights(branches, place @ fit.weights, place @ fit.bias)
    summary = {
        "learner": options.learner,
        "rows": int(marginals.rows),
        "features": fitted.featuriser.size,
        "trained": len(fit.bias),
        "not_converged": int((~fit.converged).sum()),
        "only_branches": int((~branches.is_trained).sum()),
        "nodes_without_rows": int((marginals.count == 0).sum()),
        "weights": scorer.weights.nnz,
    }
    return Model(marginals, names, fitted.featuriser, scorer, summary), census


@dataclass(frozen=True)
class _Trainer:
    """The executors' side."""

    codes: LabelCodes
    featuriser: Featuriser
    feature_columns: int
    plan: Plan
    learner: OneVsRest

    def deal(self, batches: Iterator[Columns]) -> Iterator[Columns]:
        """From (label, features..., costs, indices) to a parcel for each batch and task."""
        taxonomy, keys = self.learner.marginals.taxonomy, partition_keys(len(self.plan.tasks))
        for labels, *rest in batches:
            inputs, costs = rest[: self.feature_columns], rest[self.feature_columns :]
            examples = Examples(
                self.featuriser.transform(inputs),
                self.codes.encode(labels),
                arrow.sparse_rows(costs[0], costs[1], len(taxonomy)) if costs else None,
            )
            needs = (taxonomy.closure(examples.labels) @ self.plan.tasks_of_parent).tocsc()
            for task in np.flatnonzero(np.diff(needs.indptr)).tolist():
                rows = needs.indices[needs.indptr[task] : needs.indptr[task + 1]]
                yield _parcel(keys[task], task, examples.take(rows))

    def solve(self, batches: Iterator[Columns]) -> Iterator[Columns]:
        """From the parcels of rows to a parcel of classifiers for each task."""
        parts = defaultdict(list)
        for _, tasks, parcels in batches:
            for task, parcel in zip(tasks.to_pylist(), parcels, strict=True):
                parts[task].append(pickle.loads(parcel.as_buffer()))
        for task in list(parts):
            fit = self.learner.fit(Examples.concatenate(parts.pop(task)), self.plan.tasks[task])
            yield _parcel(0, task, fit)


def _fit_branches(cluster: Cluster, rows: DataFrame, trainer: _Trainer) -> LinearFit:
    if not trainer.plan.tasks:
        nothing = sparse.csr_matrix((0, trainer.featuriser.size), dtype=np.float32)
        return LinearFit(nothing, np.zeros(0, np.float32), np.zeros(0, bool))
    shared = cluster.share(trainer)
    dealt = TaskTable(rows, lambda batches: shared.get().deal(batches), _PARCELS).frame()
    gathered = dealt.repartition(len(trainer.plan.tasks), "key")
    solved = TaskTable(gathered, lambda batches: shared.get().solve(batches), _PARCELS).frame()
    parcels = arrow.collect(solved).sort_by("task")["parcel"]
    return stack_fits([pickle.loads(parcel.as_buffer()) for parcel in parcels])


def _parcel(key: int, task: int, content: object) -> Columns:
    numbers = (pa.array([number], pa.int32()) for number in (key, task))
    return [*numbers, pa.array([pickle.dumps(content, pickle.HIGHEST_PROTOCOL)], pa.binary())]
