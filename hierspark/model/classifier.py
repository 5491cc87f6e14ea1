"""A trained classifier: from features to predictions, and the reasons for them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features.arrays import table_columns, text_columns, vector_column
from hierspark.features.table import TableFeaturiser
from hierspark.features.text import TextFeaturiser
from hierspark.features.vectors import VectorFeaturiser
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import Scorer
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.decoding import Decoder
from hierspark.model.prediction import BatchPredictor, decoder_for
from hierspark.model.set_prediction import SetBatchPredictor, set_decoder_for
from hierspark.options.prediction import DecodeOptions
from hierspark.taxonomy import Taxonomy

Featuriser = TextFeaturiser | TableFeaturiser | VectorFeaturiser


@dataclass(frozen=True, repr=False)
class Model:
    """The featuriser of `columns`, the scorer, and a `summary` of its training.

    The `curve` of thresholds exists where training held out rows.
    """

    columns: tuple[str, ...]
    featuriser: Featuriser
    scorer: Scorer
    summary: dict[str, Any]
    curve: CorrectnessCurve | None = None
    predicts_sets: bool = False

    def __repr__(self) -> str:
        return f"<Model: from {', '.join(self.columns)} to {len(self.taxonomy):,} nodes>"

    @property
    def marginals(self) -> Marginals:
        """Of the training rows."""
        return self.scorer.marginals

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that the model predicts in."""
        return self.marginals.taxonomy

    @property
    def reads_text(self) -> bool:
        """False for a model of vectors, numbers or categories."""
        return isinstance(self.featuriser, TextFeaturiser)

    def answers(self, options: DecodeOptions) -> BatchPredictor:
        """The model with a way of decoding, for batches of Arrow columns."""
        is_wu = self.summary.get("learner") in ("binarized", "split")
        rule = options.decode or ("top-down" if is_wu else "min-risk")
        decode = DecodeOptions.of(options.values(DecodeOptions) | {"decode": rule})
        parts, marginals = (self.featuriser.transform, self.scorer.scores), self.marginals
        if marginals.is_single_path:
            return BatchPredictor(
                *parts,
                decoder_for(decode, marginals, self.curve),
                decode,
                as_sets=self.predicts_sets,
            )
        decoder = set_decoder_for(decode, marginals)
        if self.summary["learner"] == "split" and decoder.top_down:  # its scorer does the choosing
            decoder = replace(decoder, threshold=decode.threshold or 0.0)
        return SetBatchPredictor(
            *parts, Decoder(marginals), decode, as_sets=self.predicts_sets, set_decoder=decoder
        )

    def predict(self, rows: Any, **options: Any) -> pd.DataFrame:
        """The prediction, path and confidence of each row, with no Spark.

        `rows` are strings, tuples for several columns, a NumPy array, a SciPy matrix, or a
        pandas DataFrame with the model's columns. `options` are the decoding flags of ``predict``.
        """
        predicted = self.answers(DecodeOptions.of(options)).to_pandas(self._inputs(rows))
        is_pandas = isinstance(rows, pd.Series | pd.DataFrame)
        return predicted.set_index(rows.index) if is_pandas else predicted

    def top_features(self, node: str, count: int = 10) -> pd.DataFrame:
        """The features that most favour `node` given its parent, and their `weight`."""
        weights = self.scorer.node_weights(np.array([self.taxonomy.index(node)]))
        return self._largest(weights, count, "weight")

    def explain(self, row: Any, count: int = 10, **options: Any) -> pd.DataFrame:
        """For each `node` on the way to one row's prediction, the features that add most to it."""
        is_rows = sparse.issparse(row) or isinstance(row, pd.DataFrame)
        rows = row if is_rows else [row]
        predicted = self.predict(rows, **options).prediction
        if len(predicted) != 1:
            raise InputError(f"explain takes one row, not {len(predicted):,}.")
        nodes = [self.taxonomy.index(node) for node in np.atleast_1d(predicted.iloc[0])]
        path = np.unique(self.taxonomy.closure(nodes).indices)
        features = self.featuriser.transform(self._inputs(rows))
        added = self.scorer.node_weights(path).multiply(features).tocsr()
        tables = [
            self._largest(added[at], count, "contribution").assign(node=self.taxonomy.ids[node])
            for at, node in enumerate(path)
        ]
        table = pd.concat([each for each in tables if len(each)] or tables, ignore_index=True)
        return table[["node", *table.columns[:-1]]]

    def _inputs(self, rows: Any) -> list[pa.Array]:
        if self.reads_text:
            return text_columns(rows, self.columns)
        if isinstance(self.featuriser, TableFeaturiser) and (
            len(self.columns) > 1 or self.featuriser.columns[0].kind != "vector"
        ):
            return table_columns(rows, self.featuriser.columns)
        if isinstance(rows, pd.DataFrame) and self.columns[0] in rows:
            rows = rows[self.columns[0]]
        return [vector_column(rows)]

    def _largest(self, row: sparse.csr_matrix, count: int, name: str) -> pd.DataFrame:
        """The largest positive values of `row`, by name, or for vectors by position."""
        if count < 1:
            raise InputError(f"The number of features must be at least 1, not {count}.")
        at = np.lexsort((row.indices, -row.data))[: min(count, (row.data > 0).sum())]
        features, values = row.indices[at], row.data[at].astype(float)
        if isinstance(self.featuriser, TableFeaturiser):
            return self.featuriser.describe(features).assign(**{name: values})
        if isinstance(self.featuriser, VectorFeaturiser):
            return pd.DataFrame({"feature": features, name: values})
        terms = self.featuriser.vocabulary.take(features).to_pandas()
        column = np.array(self.columns, object)[terms.field]
        return pd.DataFrame(
            {"feature": terms.term, "kind": terms.kind, "column": column, name: values}
        )
