"""Predicting a batch of rows with a model of label sets, or of single labels on a DAG."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hierspark.errors import InputError
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import BEAM_FLOOR, EVERYTHING, Search
from hierspark.model.decoding import probability
from hierspark.model.prediction import BatchPredictor, PredictedNodes, already_scored
from hierspark.model.priced_decoding import PricedSetDecoder, Prices
from hierspark.model.set_decoding import SetDecoder
from hierspark.options.prediction import DecodeOptions


@dataclass(frozen=True, kw_only=True)
class SetBatchPredictor(BatchPredictor):
    """A `BatchPredictor` that chooses with `set_decoder`, and takes only marginals from `decoder`.

    It predicts a set of labels for each row or, without `as_sets`, one node of a DAG. With
    `scorer_chooses`, a top-down search returns only the nodes that the scorer chose.
    """

    set_decoder: SetDecoder
    scorer_chooses: bool = False

    def choose(self, features: sparse.csr_matrix) -> PredictedNodes:
        """Score and decode the rows, in one search of all nodes that could pass the threshold."""
        decoder = self.set_decoder
        scores = searched = self.score(features, Search(min(decoder.floor, BEAM_FLOOR)))
        if self.scorer_chooses:
            scores = self.score(features, Search(decoder.floor, top_down=True))
        if self.as_sets:
            sets = decoder.sets(scores)
            return PredictedNodes(searched, sets.indptr, sets.indices, scores[sets.nonzero()].A1)
        nodes = decoder.one_node(scores)
        confidence = probability(scores, nodes)
        self._search_again(features, EVERYTHING, decoder.one_of_all, nodes, confidence)
        return PredictedNodes(searched, np.arange(len(nodes) + 1), nodes, np.nan_to_num(confidence))

    def _on_scores(self) -> BatchPredictor:
        """Stored scores do not show what a scorer would choose, so take the likelier steps."""
        predictor = replace(self, score=already_scored)
        if not self.scorer_chooses:
            return predictor
        threshold = max(self.set_decoder.threshold, 0.5)
        return replace(predictor, set_decoder=replace(self.set_decoder, threshold=threshold))


def set_decoder_for(
    options: DecodeOptions,
    marginals: Marginals,
    known: Marginals | None = None,
    prices: Prices | None = None,
) -> SetDecoder:
    """Build the decoder that `options` ask for, refusing those that need exclusive labels."""
    is_asked = {
        "--correctness": options.correctness,
        "--leaves-only": options.leaves_only,
        "--top-k": options.top_k,
        "--decode most-likely": options.decode == "most-likely",
    }
    if refused := [flag for flag, value in is_asked.items() if value]:
        raise InputError(
            f"{refused[0]} needs single labels on a tree, and this model has label sets or a DAG. "
            "Use --threshold to trade precision for recall, or --scores for every node."
        )
    min_mass = options.min_mass or 0.0
    if prices:
        threshold = options.threshold or 0.0
        return PricedSetDecoder(marginals, threshold, min_mass, known=known, prices=prices)
    threshold = 0.5 if options.threshold is None else options.threshold
    return SetDecoder(marginals, threshold, min_mass, options.decode == "top-down", known)
