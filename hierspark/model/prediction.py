"""Predicting a batch of rows: from Arrow input columns to the Arrow columns of `predictions/`.

The same `BatchPredictor` runs in Spark's tasks and in `Model.predict`. A node's *score* is
P(subtree), the probability that the label is that node or lies below it. A scorer computes it only
for the nodes that a beam search reaches, and a `Search` says how wide that is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import entry_rows
from hierspark.errors import InputError
from hierspark.features.text_limits import bounded_slices
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.decoding import Decoder, best_of_rows, probability
from hierspark.model.expectation import Expectations, Forecaster
from hierspark.model.priced_decoding import PricedDecoder, Prices
from hierspark.model.reference import ReferenceRows
from hierspark.model.reliability import Reliability
from hierspark.model.table_decoding import TableDecoder
from hierspark.options.prediction import DecodeOptions
from hierspark.taxonomy import Taxonomy

_MAX_BATCH_ROWS = 5_000
_MAX_DENSE_SCORES = 2**22  # rows times nodes, in a batch for which every node is scored
_MAX_CHEAP_TOP_K = 10  # beyond this, a batch shrinks in proportion to top_k
_WIDER_SEARCHES = (Search(floor=1e-4), EVERYTHING)
NEEDS_HELD_OUT_ROWS = (
    "needs held-out rows, and this model has none: hierspark 0.2 stored it, or it had too few "
    "distinct rows, or --temperature left nothing to tune. Train it again"
)
_MIN_ALTERNATIVE = 1e-4
_OVER_HALF = 0.5000001
_TOP_LABEL = pa.struct({"node": pa.string(), "probability": pa.float64()})


@dataclass(frozen=True)
class PredictedNodes:
    """The nodes that were chosen for a batch of rows.

    Attributes
    ----------
    scores : csr_matrix of shape (n_rows, n_nodes)
        The scores of the first search.
    offsets : ndarray of shape (n_rows + 1,)
        The nodes of row i lie between `offsets[i]` and `offsets[i + 1]`.
    nodes, confidence : ndarray of shape (offsets[-1],)
        The index of each chosen node, and its score.
    """

    scores: sparse.csr_matrix
    offsets: np.ndarray
    nodes: np.ndarray
    confidence: np.ndarray

    def closed(self, taxonomy: Taxonomy) -> sparse.csr_matrix:
        """Mark each row's nodes and their ancestors, in a matrix with sorted indices."""
        if len(self.nodes) == len(self.offsets) - 1:
            return taxonomy.closure(self.nodes)
        members = np.ones(len(self.nodes), bool), self.nodes, self.offsets
        return taxonomy.close(sparse.csr_matrix(members, self.scores.shape)).sorted_indices()


@dataclass(frozen=True)
class BatchPredictor:
    """The three steps of prediction: read the input columns, score the nodes, and decode.

    Attributes
    ----------
    read : callable
        Turns Arrow columns into a matrix of features, with a row for each input row.
    score : callable
        Turns features and a `Search` into scores of shape (n_rows, n_nodes).
    decoder : Decoder
        Chooses a node from the scores.
    options : DecodeOptions
        Says which further columns to add: `top_k`, `scores` and `accepted`.
    is_dense : bool
        Whether scoring holds a number for every node, however narrow the search.
    as_sets : bool
        Whether `prediction`, `path` and `confidence` are arrays, with an element for each of the
        row's most specific labels.
    forecaster : Forecaster
        Computes what the scores expect of each prediction.
    reliability : Reliability or None
        Corrects that, if there are reference rows.
    """

    read: Callable[[Sequence[pa.Array]], sparse.csr_matrix]
    score: Callable[[sparse.csr_matrix, Search], sparse.csr_matrix]
    decoder: Decoder
    options: DecodeOptions
    is_dense: bool = False
    as_sets: bool = False
    forecaster: Forecaster = field(kw_only=True)
    reliability: Reliability | None = field(default=None, kw_only=True)

    def calibrated(self, reference: ReferenceRows | None) -> BatchPredictor:
        """Decode the reference rows, and return a predictor that knows how reliable it is."""
        if not reference:
            if self.options.precision is not None:
                raise InputError(f"--precision {NEEDS_HELD_OUT_ROWS}.")
            return self
        predicted = self._on_scores().choose(reference.scores).closed(self.taxonomy)
        reliability = Reliability.fit(self.forecaster, reference.scores, predicted, reference.truth)
        if self.options.precision is not None:
            reliability.threshold(self.options.precision)  # refuse it now, if it is out of reach
        return replace(self, reliability=reliability)

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that it predicts in."""
        return self.decoder.marginals.taxonomy

    @cached_property
    def schema(self) -> pa.Schema:
        """The names and types of the output columns."""
        types = {"prediction": pa.string(), "path": pa.string(), "confidence": pa.float64()}
        if self.as_sets:
            types = {name: pa.list_(element) for name, element in types.items()}
        if self.options.top_k:
            types["top_k"] = pa.list_(_TOP_LABEL)
        if self.options.scores:
            types["scores"] = pa.list_(pa.float32())
        types |= {"label_probability": pa.float64(), "expected_loss": pa.float64()}
        if self.options.precision is not None:
            types["accepted"] = pa.bool_()
        return pa.schema(types)

    @property
    def batch_rows(self) -> int:
        """The maximum number of rows to pass to `predict` at once, which bounds its memory."""
        if self.options.scores or self.is_dense:
            return self._dense_batch_rows
        width = max(self.options.top_k or 1, _MAX_CHEAP_TOP_K)
        return max(self._dense_batch_rows, _MAX_BATCH_ROWS * _MAX_CHEAP_TOP_K // width)

    def predict(self, inputs: Sequence[pa.Array]) -> list[pa.Array]:
        """Compute the columns of `schema` for a batch of at most `batch_rows` rows."""
        features = self.read(inputs)
        return self.columns(features, self.choose(features))

    def columns(self, features: sparse.csr_matrix, predicted: PredictedNodes) -> list[pa.Array]:
        """Build the columns of `schema` from the result of `choose`."""
        taxonomy = self.taxonomy
        columns = self.answer_columns(predicted)
        if self.options.top_k:
            offsets, labels, p_label = self.decoder.top_labels(predicted.scores, self.options.top_k)
            fields = [pa.array(taxonomy.ids[labels], pa.string()), pa.array(p_label)]
            top_labels = pa.StructArray.from_arrays(fields, fields=list(_TOP_LABEL))
            columns.append(_as_lists(offsets, top_labels))
        if self.options.scores:  # a separate search, so that asking for them changes no prediction
            all_scores = self.score(features, EVERYTHING).toarray()
            offsets = np.arange(len(all_scores) + 1) * len(taxonomy)
            columns.append(_as_lists(offsets, all_scores.ravel()))
        raw = self.forecaster.expect(predicted.scores, predicted.closed(taxonomy))
        expected = self._calibrate(raw)
        columns += [pa.array(expected.label_probability), pa.array(expected.loss, from_pandas=True)]
        if self.reliability and self.options.precision is not None:
            columns.append(
                pa.array(raw.accuracy >= self.reliability.threshold(self.options.precision))
            )
        return columns

    def answer_columns(self, predicted: PredictedNodes) -> list[pa.Array]:
        """Build the columns `prediction`, `path` and `confidence`."""
        distinct, inverse = predicted.nodes, None
        if len(distinct) > 1:
            distinct, inverse = np.unique(distinct, return_inverse=True)
        taxonomy = self.taxonomy
        texts = taxonomy.ids[distinct].tolist(), list(map(taxonomy.path, distinct.tolist()))
        columns = [pa.array(values, pa.string(), from_pandas=False) for values in texts]
        if inverse is not None:
            columns = [column.take(inverse) for column in columns]
        columns.append(pa.array(predicted.confidence, pa.float64()))
        return [_as_lists(predicted.offsets, c) for c in columns] if self.as_sets else columns

    def alternatives(self, predicted: PredictedNodes, count: int) -> pa.Array:
        """List each row's most probable labels, as indices, apart from the predicted nodes."""
        scores = predicted.scores
        rows, p = entry_rows(scores), self.forecaster.label_probabilities(scores)
        chosen = np.repeat(np.arange(scores.shape[0]), np.diff(predicted.offsets))
        width = scores.shape[1]
        is_chosen = np.isin(rows * width + scores.indices, chosen * width + predicted.nodes)
        entries = np.flatnonzero(~is_chosen & (p > _MIN_ALTERNATIVE))
        offsets, entries = best_of_rows(scores, entries, p, count)
        return _as_lists(offsets, scores.indices[entries])

    def expect(self, predicted: PredictedNodes, closed: sparse.csr_matrix) -> Expectations:
        """Compute the calibrated expectations of `predicted`, whose closed sets are given too."""
        return self._calibrate(self.forecaster.expect(predicted.scores, closed))

    def to_pandas(self, inputs: Sequence[pa.Array]) -> pd.DataFrame:
        """Predict any number of rows, batch by batch, into one DataFrame."""
        schema = self.schema
        batches = [
            pa.RecordBatch.from_arrays(self.predict(columns), schema=schema)
            for columns in bounded_slices(inputs, self.batch_rows)
        ]
        return pa.Table.from_batches(batches, schema).to_pandas(use_threads=len(batches) > 1)

    def choose(self, features: sparse.csr_matrix) -> PredictedNodes:
        """Score and decode the rows, searching wider for those whose node was not reached."""
        scores = self.score(features, Search(self.decoder.floor, self.options.top_k or 1))
        nodes = self.decoder.decode(scores)
        confidence = probability(scores, nodes)
        if np.isnan(confidence).any():
            for search in _WIDER_SEARCHES:
                self._search_again(features, search, self.decoder.decode, nodes, confidence)
            confidence = np.nan_to_num(confidence)
        return PredictedNodes(scores, np.arange(len(nodes) + 1), nodes, confidence)

    def _calibrate(self, raw: Expectations) -> Expectations:
        if self.reliability is None:
            return raw
        return self.reliability.calibrate(raw, self.forecaster.is_exclusive)

    def _on_scores(self) -> BatchPredictor:
        """Return a copy that takes scores in place of features."""
        return replace(self, score=already_scored)

    def _search_again(
        self,
        features: sparse.csr_matrix,
        search: Search,
        decode: Callable[[sparse.csr_matrix], np.ndarray],
        nodes: np.ndarray,
        confidence: np.ndarray,
    ) -> None:
        """Score and decode again the rows whose `confidence` is NaN, and update both arrays."""
        unreached = np.flatnonzero(np.isnan(confidence))
        for start in range(0, len(unreached), self._dense_batch_rows):
            rows = unreached[start : start + self._dense_batch_rows]
            scores = self.score(features[rows], search)
            nodes[rows] = decode(scores)
            confidence[rows] = probability(scores, nodes[rows])

    @property
    def _dense_batch_rows(self) -> int:
        """The maximum number of rows for which every node may be scored at once."""
        n_nodes = len(self.taxonomy)
        return min(max(1, _MAX_DENSE_SCORES // n_nodes), _MAX_BATCH_ROWS)


def decoder_for(
    options: DecodeOptions,
    marginals: Marginals,
    curve: CorrectnessCurve | None = None,
    known: Marginals | None = None,
    costs: Prices | np.ndarray | None = None,
) -> Decoder:
    """Build the decoder that `options` ask for.

    `curve` turns a correctness into a threshold. With `costs`, which are the prices of the edges or
    a table of labels by nodes, the decoder minimises those in place of the calibrated loss.
    """
    threshold = options.threshold
    if options.correctness is not None:
        if curve is None:
            raise InputError(
                "--correctness needs held-out rows, and this model was trained without any: it had "
                "too few distinct rows, or --temperature left nothing to tune. Train it again, or "
                "set --threshold."
            )
        threshold = curve.threshold(options.rule, options.correctness)
        if costs is not None:  # the curve vouches only for the most probable path
            threshold = max(threshold, _OVER_HALF)
    rule = marginals, options.rule, threshold, options.leaves_only, options.min_mass or 0.0, known
    if isinstance(costs, Prices):
        decoder: Decoder = PricedDecoder(*rule, prices=costs)
    else:
        decoder = Decoder(*rule) if costs is None else TableDecoder(*rule, label_costs=costs)
    if not decoder.is_label.any():
        raise InputError("No training row is labelled with a leaf, so drop --leaves-only.")
    return decoder


def already_scored(scores: sparse.csr_matrix, _: Search) -> sparse.csr_matrix:
    """Stand in for a scorer, where the rows are scores themselves."""
    return scores


def _as_lists(offsets: np.ndarray, values: pa.Array | np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)
