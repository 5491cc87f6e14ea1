"""From scores to the columns of a prediction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.decoding import Decoder, probability
from hierspark.options.prediction import DecodeOptions

_MAX_ROWS, _MAX_SCORES = 5_000, 2**22
_WIDER = (Search(floor=1e-4), EVERYTHING)
_LABEL = pa.struct({"node": pa.string(), "probability": pa.float64()})


@dataclass(frozen=True)
class Choices:
    """The `scores` searched, and each row's `nodes` between `bounds`, with their `confidence`."""

    scores: sparse.csr_matrix
    bounds: np.ndarray
    nodes: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class BatchPredictor:
    """Decodes batches of input columns, which `read` turns into what `score` takes.

    `is_dense` says that scoring holds a number for every node, however narrow the search. With
    `as_sets`, the first three columns are arrays, with an entry for each most specific label.
    """

    read: Callable[[Sequence[pa.Array]], sparse.csr_matrix]
    score: Callable[[sparse.csr_matrix, Search], sparse.csr_matrix]
    decoder: Decoder
    options: DecodeOptions
    is_dense: bool = False
    as_sets: bool = False

    @property
    def schema(self) -> pa.Schema:
        """What `columns` gives."""
        types = {"prediction": pa.string(), "path": pa.string(), "confidence": pa.float64()}
        if self.as_sets:
            types = {name: pa.list_(kind) for name, kind in types.items()}
        if self.options.top_k:
            types["top_k"] = pa.list_(_LABEL)
        if self.options.scores:
            types["scores"] = pa.list_(pa.float32())
        return pa.schema(types)

    @property
    def batch_rows(self) -> int:
        """The most rows to pass to `columns` at once."""
        if self.options.scores or self.is_dense:
            return self._dense_rows
        return max(self._dense_rows, _MAX_ROWS * 10 // max(self.options.top_k or 1, 10))

    def columns(self, inputs: Sequence[pa.Array]) -> list[pa.Array]:
        """The prediction, path and confidence of each row, and what else the options ask for."""
        taxonomy, k, rows = self.decoder.marginals.taxonomy, self.options.top_k, self.read(inputs)
        chosen = self.choose(rows)
        distinct, inverse = np.unique(chosen.nodes, return_inverse=True)
        columns = [
            pa.array(taxonomy.ids[distinct], pa.string()).take(inverse),
            pa.array(map(taxonomy.path, distinct), pa.string()).take(inverse),
            pa.array(chosen.confidence, pa.float64()),
        ]
        if self.as_sets:
            columns = [
                pa.ListArray.from_arrays(chosen.bounds.astype(np.int32), each) for each in columns
            ]
        if k:
            bounds, labels, own = self.decoder.top_labels(chosen.scores, k)
            parts = [pa.array(taxonomy.ids[labels], pa.string()), pa.array(own)]
            pairs = pa.StructArray.from_arrays(parts, fields=list(_LABEL))
            columns.append(pa.ListArray.from_arrays(bounds.astype(np.int32), pairs))
        if self.options.scores:  # a search of its own, so that asking changes no prediction
            bounds = np.arange(rows.shape[0] + 1, dtype=np.int32) * len(taxonomy)
            everything = self.score(rows, EVERYTHING).toarray()
            columns.append(pa.ListArray.from_arrays(bounds, everything.ravel()))
        return columns

    def to_pandas(self, inputs: Sequence[pa.Array]) -> pd.DataFrame:
        """`columns` for any number of rows."""
        step, schema = self.batch_rows, self.schema
        batches = [
            pa.record_batch(self.columns([each[at : at + step] for each in inputs]), schema=schema)
            for at in range(0, len(inputs[0]), step)
        ]
        return pa.Table.from_batches(batches, schema).to_pandas()

    def choose(self, rows: sparse.csr_matrix) -> Choices:
        """Each row's node and its probability. Where that lay beyond the search, search wider."""
        scores = self.score(rows, Search(width=self.options.top_k or 1))
        nodes = self.decoder.decode(scores)
        confidence = probability(scores, nodes)
        for search in _WIDER:
            unsettled = np.flatnonzero(np.isnan(confidence))
            for start in range(0, len(unsettled), self._dense_rows):
                at = unsettled[start : start + self._dense_rows]
                wider = self.score(rows[at], search)
                nodes[at] = self.decoder.decode(wider)
                confidence[at] = probability(wider, nodes[at])
        return Choices(scores, np.arange(len(nodes) + 1), nodes, np.nan_to_num(confidence))

    @property
    def _dense_rows(self) -> int:
        return min(max(1, _MAX_SCORES // len(self.decoder.marginals.taxonomy)), _MAX_ROWS)


def decoder_for(
    options: DecodeOptions, marginals: Marginals, curve: CorrectnessCurve | None = None
) -> Decoder:
    """The decoder that `options` ask for, if the model can honour them."""
    threshold = options.threshold
    if options.correctness is not None:
        if curve is None:
            raise InputError(
                "--correctness needs held-out rows, and this model was trained without any: it had "
                "too few distinct rows, or --temperature left nothing to tune. Train it again, or "
                "set --threshold."
            )
        threshold = curve.threshold(options.rule, options.correctness)
    decoder = Decoder(
        marginals, options.rule, threshold, options.leaves_only, options.min_mass or 0.0
    )
    if not decoder.is_label.any():
        raise InputError("No training row is labelled with a leaf, so drop --leaves-only.")
    return decoder
