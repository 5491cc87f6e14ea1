"""Ranking labels by how strongly a model that never saw their rows disagrees with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.labels.raw_labels import read_predictions
from hierspark.learners.base.scorer import Search
from hierspark.model.prediction import BatchPredictor
from hierspark.model.suspicion import MIN_PROBABILITY, suspicion
from hierspark.spark.runtime import arrow
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import LabelMatcher

COLUMNS = ("given_node", "suggestion", "score", "is_suspect")
_MAX_PAIRS, _MIN_PAIR_ROWS = 200, 2


@dataclass(frozen=True)
class LabelChecker(BatchPredictor):
    """A `BatchPredictor` whose last input is the raw label, and which adds `COLUMNS`.

    `hierspark.model.suspicion` defines the `score`. The suggestion is the most probable
    label or, for label sets and DAGs, the prediction. A label that matches no node scores infinity.
    """

    inner: BatchPredictor = field(kw_only=True)
    matcher: LabelMatcher = field(kw_only=True)

    @staticmethod
    def around(inner: BatchPredictor) -> LabelChecker:
        """Wrap a predictor."""
        shared = {part.name: getattr(inner, part.name) for part in fields(BatchPredictor)}
        return LabelChecker(**shared, inner=inner, matcher=LabelMatcher(inner.taxonomy))

    @property
    def schema(self) -> pa.Schema:
        """The columns of the predictor, and then `COLUMNS`."""
        schema = super().schema
        types = pa.string(), schema.field("prediction").type, pa.float64(), pa.bool_()
        return pa.schema([*schema, *map(pa.field, COLUMNS, types)])

    def predict(self, inputs: Sequence[pa.Array]) -> list[pa.Array]:
        """Compute the columns of `schema`."""
        inner, taxonomy, forecaster = self.inner, self.taxonomy, self.forecaster
        features = inner.read(inputs[:-1])
        predicted = inner.choose(features)
        columns = inner.columns(features, predicted)
        suggestion, suggested = columns[0], predicted.closed(taxonomy)
        if forecaster.is_exclusive:
            nodes = forecaster.expect(predicted.scores, suggested).label
            suggestion, suggested = (
                pa.array(taxonomy.ids[nodes], pa.string()),
                taxonomy.closure(nodes),
            )
            if self.as_sets:
                suggestion = pa.ListArray.from_arrays(
                    np.arange(len(nodes) + 1, dtype=np.int32), suggestion
                )
        labels = read_predictions(self.matcher, inputs[-1])
        given = labels.closed[labels.code].sorted_indices()
        score, is_suspect = suspicion(forecaster, predicted.scores, given, suggested)
        # Where the search did not reach the label, a wider one tells how improbable it is.
        unreached = np.flatnonzero((given > predicted.scores.astype(bool)).getnnz(axis=1))
        for start in range(0, len(unreached), self._dense_batch_rows):
            rows = unreached[start : start + self._dense_batch_rows]
            wider = inner.score(features[rows], Search(MIN_PROBABILITY))
            score[rows], is_suspect[rows] = suspicion(
                forecaster, wider, given[rows], suggested[rows]
            )
        is_invalid = labels.invalid[labels.code]
        score[is_invalid], is_suspect[is_invalid] = np.inf, True
        given_node = pa.array(labels.texts, pa.string())
        return [
            *columns,
            given_node,
            suggestion,
            pa.array(score, pa.float64()),
            pa.array(is_suspect),
        ]


def confused_pairs(checked: DataFrame, taxonomy: Taxonomy) -> pd.DataFrame:
    """List the pairs of labels whose rows get each other as suggestions, in both directions.

    Returns
    -------
    pandas.DataFrame
        `node` and `other` with their paths; `node_rows` and `other_rows`; how many of those were
        taken `as_other` and `as_node`; and `confusion`, the lower of the two shares. The pairs with
        the most evidence come first.
    """
    suggestion = F.col("suggestion")
    if checked.schema["suggestion"].dataType.typeName() == "array":
        suggestion = F.when(F.size(suggestion) == 1, suggestion[0])
    rows = checked.select(F.col("given_node").alias("node"), suggestion.alias("other"))
    counts = rows.groupBy("node", "other").agg(F.count("*").alias("as_other"))
    sizes = counts.groupBy("node").agg(F.sum("as_other").alias("node_rows"))
    one_way = counts.where(F.col("as_other") >= _MIN_PAIR_ROWS).join(sizes, "node")
    back = one_way.select("node", "other", "as_other", "node_rows")
    back = back.toDF("other", "node", "as_node", "other_rows")
    pairs = one_way.where(F.col("node") < F.col("other")).join(back, ["node", "other"])
    shares = [("as_other", "node_rows"), ("as_node", "other_rows")]
    pairs = pairs.withColumn("confusion", F.least(*(F.col(a) / F.col(n) for a, n in shares)))
    # Two rows of four are less telling than twenty of forty.
    evidence = F.least(*((F.col(a) - F.sqrt(a)) / F.col(n) for a, n in shares))
    table = arrow.collect(pairs.orderBy(evidence.desc(), "node", "other").limit(_MAX_PAIRS))
    found = table.to_pandas()
    for side in ("node", "other"):
        found[f"{side}_path"] = [taxonomy.path(node) for node in found[side]]
    names = "node other node_path other_path node_rows other_rows as_other as_node confusion"
    return found[names.split()]
