"""Choosing the rows to label, in one pass that keeps only those of the highest priority.

A row's priority follows from the seed, its id and the model's view of it, so no order or
partitioning of the input changes the sample.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.compute.csr import from_lists, to_lists
from hierspark.errors import InputError
from hierspark.evaluation.audit import inclusion_probabilities, priorities
from hierspark.model.prediction import BatchPredictor
from hierspark.model.reliability import Curve
from hierspark.model.selection import doubtful_and_varied
from hierspark.options.unlabelled import SampleOptions
from hierspark.spark.labels.ids import require_unique_ids
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.unlabelled.reference import row_hash, sum_batches

ALTERNATIVES = 3
# What `sample/` adds to the input's columns. `evaluate --sample` reads them.
ADDED_COLUMNS = (
    *("prediction", "inclusion_probability"),
    *("expected_loss", "loss_spread", "expected_accuracy"),
)
_KEY = "hierspark_id"
_FLOOR = 0.25  # of a typical row's size, which is added to each, in case the model is wrongly sure
_POOL_FACTOR, _MAX_EXTRA_POOL = (
    3,
    20_000,
)  # candidates for training, from which varied ones are kept


@dataclass(frozen=True)
class Draw:
    """The leading rows of a part of the input, and its totals.

    Attributes
    ----------
    rows : pyarrow.Table
        At most `limit` rows, by descending `priority`.
    limit : int
    totals : ndarray of shape (3,)
        The number of all its rows, their expected loss, and their expected accuracy.
    width : int
        The number of features.
    """

    rows: pa.Table
    limit: int
    totals: np.ndarray
    width: int

    def merged(self, other: Draw) -> Draw:
        """Combine two parts."""
        rows = pa.concat_tables([self.rows, other.rows])
        order = pc.sort_indices(rows, [("priority", "descending"), (_KEY, "ascending")])
        return replace(self, rows=rows.take(order[: self.limit]), totals=self.totals + other.totals)


@dataclass(frozen=True)
class Sample:
    """The chosen rows.

    Attributes
    ----------
    df : DataFrame
        The input's columns, and then `ADDED_COLUMNS`.
    chosen : pyarrow.Table
        The same rows on the driver: the `id` as text, `prediction`, and `alternatives` as indices.
    population : dict
        The number of `rows` of the input, and their total `expected_loss` and `expected_accuracy`.
    """

    df: DataFrame
    chosen: pa.Table
    population: dict[str, float]


def draw_sample(cluster: Cluster, predictor: Predictor, options: SampleOptions) -> Sample:
    """Choose `budget` rows of the predictor's DataFrame, or all if there are no more."""
    df, budget, is_audit = predictor.df, options.budget, options.goal == "measure"
    row_id = columns.as_text(df, options.id_col, "id_col")
    with cluster.stage("Checking ids"):
        require_unique_ids(df, row_id, options.id_col)
    limit = budget + (1 if is_audit else min((_POOL_FACTOR - 1) * budget, _MAX_EXTRA_POOL))
    with cluster.stage("Predicting"):
        extra = [row_hash([row_id], options.seed), row_id]
        draw = sum_batches(cluster, predictor, extra, partial(_draw_batch, is_audit, limit))
    if draw is None:
        raise InputError("The input has no rows. Check --input and --where.")

    rows = draw.rows
    if is_audit:
        threshold = rows["priority"][budget].as_py() if len(rows) > budget else 0.0
        rows = rows[:budget]
        inclusion = pa.array(inclusion_probabilities(rows["size"].to_numpy(), threshold))
    else:
        features = from_lists(rows["indices"], rows["values"], draw.width)
        doubt, label = rows["doubt"].to_numpy(), rows["label"].to_numpy()
        rows = rows.take(doubtful_and_varied(features, doubt, label, budget))
        inclusion = pa.nulls(len(rows), pa.float64())
    # In the order of the hash, someone who stops early leaves out a random part.
    rows = rows.append_column("inclusion_probability", inclusion)
    rows = rows.take(np.argsort(rows["hash"].to_numpy() & 0xFFFF, kind="stable"))

    added = F.broadcast(arrow.to_frame(cluster.spark, rows.select([_KEY, *ADDED_COLUMNS])))
    replaced = [name for name in df.columns if name.lower() in ADDED_COLUMNS]
    sampled = df.withColumn(_KEY, row_id).drop(*replaced).join(added, _KEY).drop(_KEY)
    chosen = rows.select([_KEY, "prediction", "alternatives"])
    totals = draw.totals.tolist()
    population = dict(zip(("rows", "expected_loss", "expected_accuracy"), totals, strict=True))
    return Sample(sampled, chosen.rename_columns(["id", "prediction", "alternatives"]), population)


def audit_sizes(curve: Curve, expected_loss: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how much each row's loss varies, and the size to which its chance is proportional."""
    spread = curve.spread_at(expected_loss)
    return spread, spread + (_FLOOR * curve.spread.mean() or 1)


def _draw_batch(
    is_audit: bool,
    limit: int,
    predictor: BatchPredictor,
    extra: list[pa.Array],
    inputs: list[pa.Array],
) -> Draw:
    assert predictor.reliability is not None
    hashes, ids = extra[0].to_numpy(), extra[1]
    features, loss_curve = predictor.read(inputs), predictor.reliability.loss
    predicted = predictor.choose(features)
    expected = predictor.expect(predicted, predicted.closed(predictor.taxonomy))
    (spread, sizes), doubt = audit_sizes(loss_curve, expected.loss), 1 - expected.label_probability
    if not is_audit:
        sizes = doubt**4 + 1e-9
    priority = priorities(sizes, hashes)

    best = np.argsort(-priority, kind="stable")[:limit]
    rows = {
        _KEY: ids,
        "hash": hashes,
        "priority": priority,
        "size": sizes,
        "prediction": predictor.answer_columns(predicted)[0],
        "alternatives": predictor.alternatives(predicted, ALTERNATIVES),
        "expected_loss": expected.loss,
        "loss_spread": spread,
        "expected_accuracy": expected.accuracy,
    }
    if not is_audit:
        indices, values = to_lists(features)
        rows |= {"indices": indices, "values": values, "doubt": doubt, "label": expected.label}
    totals = np.array([len(ids), expected.loss.sum(), expected.accuracy.sum()])
    return Draw(pa.table(rows).take(best), limit, totals, features.shape[1])
