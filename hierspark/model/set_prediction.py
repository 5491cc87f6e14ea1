"""From scores to the columns of a prediction, for label sets and DAGs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.errors import InputError
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import Search
from hierspark.model.decoding import probability
from hierspark.model.prediction import BatchPredictor, Choices
from hierspark.model.set_decoding import SetDecoder
from hierspark.options.base import flag
from hierspark.options.prediction import DecodeOptions

_TOP_DOWN_FLOOR = 1e-4


@dataclass(frozen=True, kw_only=True)
class SetBatchPredictor(BatchPredictor):
    """`BatchPredictor` by a `SetDecoder`: sets, or without `as_sets`, one node of a DAG."""

    set_decoder: SetDecoder

    def choose(self, rows: sparse.csr_matrix) -> Choices:
        decoder = self.set_decoder
        floor = _TOP_DOWN_FLOOR if decoder.top_down else decoder.threshold
        scores = self.score(rows, Search(floor, top_down=decoder.top_down))
        if not self.as_sets:
            nodes = decoder.one_node(scores)
            return Choices(scores, np.arange(len(nodes) + 1), nodes, probability(scores, nodes))
        sets = decoder.sets(scores)
        return Choices(scores, sets.indptr, sets.indices, scores[sets.nonzero()].A1)


def set_decoder_for(options: DecodeOptions, marginals: Marginals) -> SetDecoder:
    """The decoder that `options` ask for. What needs exclusive labels is refused."""
    refused = [
        flag(name) for name in ("correctness", "leaves_only", "top_k") if getattr(options, name)
    ]
    for what in refused + ["--decode most-likely"] * (options.decode == "most-likely"):
        raise InputError(
            f"{what} needs single labels on a tree, and this model has label sets or a DAG. "
            "Use --threshold to trade precision for recall, or --scores for every node."
        )
    threshold = 0.5 if options.threshold is None else options.threshold
    return SetDecoder(marginals, threshold, options.min_mass or 0.0, options.decode == "top-down")
