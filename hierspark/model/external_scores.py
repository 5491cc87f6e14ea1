"""Decoding the probabilities of someone else's model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features.vectors import VectorFeaturiser
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import Search
from hierspark.model import coherence
from hierspark.model.prediction import BatchPredictor, decoder_for
from hierspark.options.prediction import DecodeOptions, ScoresOptions
from hierspark.taxonomy import Taxonomy

_ROUNDING = 1e-4


def predictor_from_scores(
    taxonomy: Taxonomy, marginals: Marginals | None, options: ScoresOptions
) -> BatchPredictor:
    """For one column of scores. Without `marginals`, any node may be a label."""
    options.check_scores()
    taxonomy.require_tree("Decoding")
    counts = marginals.direct_count if marginals else np.ones(len(taxonomy), np.int64)
    decoder = decoder_for(options, Marginals.from_counts(taxonomy, counts))
    given = _GivenScores(taxonomy, options.scores_kind == "label")
    decode = DecodeOptions.of(options.values(DecodeOptions))
    return BatchPredictor(given.read, given.score, decoder, decode, is_dense=True)


@dataclass(frozen=True)
class _GivenScores:
    taxonomy: Taxonomy
    of_labels: bool

    def read(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        try:
            given = VectorFeaturiser(len(self.taxonomy)).transform(columns)
        except InputError as error:
            raise InputError(
                f"Each row of scores must hold {len(self.taxonomy):,} numbers, with no null or "
                "NaN: one for each node, the root included, in the order of `index` in a nodes "
                "table."
            ) from error
        if (wrong := (given.data < -_ROUNDING) | (given.data > 1 + _ROUNDING)).any():
            raise InputError(
                f"The scores hold {given.data[wrong][0]:g}, which is no probability. Turn margins "
                "or logits into probabilities first."
            )
        make_coherent = coherence.from_labels if self.of_labels else coherence.from_subtrees
        return make_coherent(given.toarray().clip(0, 1), self.taxonomy)

    def score(self, rows: sparse.csr_matrix, _: Search) -> sparse.csr_matrix:
        return rows
