"""Assembling the `BatchPredictor` of a model, for one way of decoding."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from hierspark.learners.migrated.scorer import MigratedScorer
from hierspark.loss.penalties import Penalties
from hierspark.model.decoding import Decoder
from hierspark.model.expectation import Forecaster
from hierspark.model.prediction import BatchPredictor, decoder_for
from hierspark.model.set_prediction import SetBatchPredictor, set_decoder_for
from hierspark.options.prediction import DecodeOptions

if TYPE_CHECKING:
    from hierspark.model.classifier import Model

_TOP_DOWN_LEARNERS = ("binarized", "split")  # Wu, Zhang and Honavar decode theirs from the top
_MIN_SPARSE_FLOOR = 1e-3  # a search below this may reach most nodes


def build_predictor(
    model: Model, options: DecodeOptions, penalties: Penalties | None
) -> BatchPredictor:
    """Build a predictor. Unless `options` name `penalties` or none, the model's own costs apply."""
    learner, known = model.summary.get("learner"), model.scorer.marginals
    # Without rows, the loss has only the node texts to weigh its edges by.
    marginals = model.marginals if model.marginals.rows else known
    own, label_costs = model.penalties, None
    if options.penalties is None:
        penalties, label_costs = own, model.label_costs
    elif penalties and not (own and own.fingerprint == penalties.fingerprint):
        options.require_min_risk()
    forecaster = Forecaster(marginals, known, marginals.is_single_path, penalties)
    prices = forecaster.prices
    if options.rule != "min-risk":
        prices = label_costs = None
    costs = prices or label_costs

    is_top_down = learner in _TOP_DOWN_LEARNERS and costs is None
    options = options.without_table(options.decode or ("top-down" if is_top_down else "min-risk"))
    read, score, as_sets = model.featuriser.transform, model.scorer.scores, model.predicts_sets
    if model.reranker:
        assert not isinstance(model.scorer, MigratedScorer)  # which holds its own reranker
        score = partial(model.reranker.scores, model.scorer)
    if marginals.is_single_path:
        decoder = decoder_for(options, marginals, model.curve, known, costs)
        is_dense = decoder.floor <= 0
        return BatchPredictor(
            read, score, decoder, options, is_dense, as_sets, forecaster=forecaster
        )

    set_decoder = set_decoder_for(options, marginals, known, prices)
    scorer_chooses = learner == "split" and set_decoder.top_down
    if scorer_chooses:  # then keep all the nodes that it returns
        set_decoder = replace(set_decoder, threshold=options.threshold or 0.0)
    return SetBatchPredictor(
        read,
        score,
        Decoder(marginals),
        options,
        is_dense=prices is not None and set_decoder.floor < _MIN_SPARSE_FLOOR,
        as_sets=as_sets,
        forecaster=forecaster,
        set_decoder=set_decoder,
        scorer_chooses=scorer_chooses,
    )
