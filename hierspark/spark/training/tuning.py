"""Fitting the final model, with what trials on held-out rows found best.

The trials choose C, the weight of each block of features, the calibration and the reranker, and
whether to learn from the nodes' own texts and to weigh the rows by the business's costs.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from hierspark.features.blocks import FeatureBlock
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.block_weights import BlockWeights
from hierspark.learners.base.scorer import Scorer
from hierspark.learners.reranking.reranker import Reranker
from hierspark.options.training import TrainOptions
from hierspark.spark.training.business_costs import BusinessCosts
from hierspark.spark.training.learner import Fitted, Learner, blend
from hierspark.spark.training.node_texts import NodeTextRows
from hierspark.spark.training.rows import TrainingRows
from hierspark.spark.training.trials import Trial, Trials

# Held-out rows show what labels without rows cost, but never what they gain. So node texts that
# make such labels predictable are kept unless they clearly raise the error by this fraction.
_NEW_LABEL_ALLOWANCE = 0.05


@dataclass(frozen=True)
class Tuned:
    """The trained parts of a model.

    Attributes
    ----------
    scorer : Scorer
    reranker : Reranker or None
    node_rows : ndarray of shape (n_nodes,) or None
        How many of each node's own texts the scorer was trained on. None if none.
    summary : dict
        Entries for the model's training summary.
    trials : Trials or None
        The held-out rows. None if there was nothing to tune, or too few rows to hold any out.
    best : Trial or None
        The chosen trial on them.
    """

    scorer: Scorer
    reranker: Reranker | None
    node_rows: np.ndarray | None
    summary: dict[str, Any]
    trials: Trials | None
    best: Trial | None


def fit_tuned(
    rows: TrainingRows,
    learner: Learner,
    blocks: Sequence[FeatureBlock],
    texts: NodeTextRows | None,
    options: TrainOptions,
    costs: BusinessCosts,
) -> Tuned:
    """Fit all rows, after tuning whatever `options` leaves open.

    Parameters
    ----------
    rows : TrainingRows
        The real rows.
    learner : Learner
    blocks : sequence of FeatureBlock
        The blocks of features to fit apart. Empty to fit all features together.
    texts : NodeTextRows or None
        The nodes' own texts, which are used unless held-out rows speak against them.
    options : TrainOptions
    costs : BusinessCosts
        Any costs by which trials are judged.
    """
    marginals = rows.marginals
    tunes_c = options.c is None and learner.first_c is not None
    trials = best = None
    is_mixed = any(block.kind != "text" for block in blocks)
    is_open = tunes_c or not options.temperature or is_mixed or costs.penalties
    if is_open and Trials.are_possible(marginals):
        rows = rows.persisted()
        trials = Trials.of(rows, learner, blocks, options, costs)

    c, tried = options.c or learner.first_c, []
    is_priced = not trials and costs.label_costs is not None
    summary: dict[str, Any] = {}
    if trials:
        first = replace(trials, rest=_training_set(trials.rest, texts, costs, False))
        tried = first.search(c) if tunes_c and c else [first.run(c)]
        best = min(tried, key=lambda trial: trial.error)
        c = best.c
        if texts:
            plain = replace(trials, rest=trials.rest.priced(False))
            best, texts, summary = _judge_texts(plain, best, texts, marginals)
        else:
            best = trials.reranked(best)
        if costs:
            if options.reads_costs and not (options.costs_col and costs.penalties):
                best, is_priced = _judge_costs(trials, best, texts)
            summary["held_out_business_risk"] = trials.business_risk(best)
    elif not is_mixed:
        blocks = []  # with nothing to weigh them by, text columns do best together
    if costs:
        summary["rows_weighed_by_costs"] = is_priced or bool(options.costs_col and costs.penalties)

    rows = _training_set(rows, texts, costs, is_priced)
    weights = best.block_weights if best else BlockWeights.default(len(blocks)) if blocks else None
    with rows.cluster.stage("Training on all rows"):
        fitted = _fit_used_blocks(rows, learner, c, blocks, weights)
    scorer = fitted.scorer
    if best:
        scorer = scorer.with_calibration(best.scorer.calibration)
    elif options.temperature:
        scorer = scorer.at_temperature(options.temperature)
    error_name = "business_risk_plus_brier_score" if costs else "brier_score"
    summary |= {
        "c": c,
        "held_out_rows": len(trials.held_out) if trials else 0,
        "trials": [{"c": trial.c, error_name: trial.error} for trial in tried],
        "node_texts": len(texts.batch) if texts else 0,
    }
    reranker = replace(best.reranker, marginals=marginals) if best and best.reranker else None
    node_rows = scorer.marginals.direct_count - marginals.direct_count if texts else None
    return Tuned(scorer, reranker, node_rows, summary | fitted.summary, trials, best)


def _training_set(
    rows: TrainingRows, texts: NodeTextRows | None, costs: BusinessCosts, is_priced: bool
) -> TrainingRows:
    """Add any node texts to the rows, and weigh them all by the business's `costs` or not."""
    rows = rows.with_node_rows(texts.batch) if texts else rows
    return rows.priced(is_priced, costs.penalties)


def _judge_costs(trials: Trials, best: Trial, texts: NodeTextRows | None) -> tuple[Trial, bool]:
    """Compare the `best` trial with one that weighs its rows by the business's costs.

    Decoding honours those already, and weights tilt the probabilities that it relies on. So the
    weighted trial must win by more than the standard error of the difference. Returns the winner,
    and whether that is the weighted one.
    """
    costs = trials.costs
    weighted = replace(trials, rest=_training_set(trials.rest, texts, costs, True)).run(best.c)
    if texts:
        share = _new_label_share(costs.marginals, texts)
        weighted = trials.reranked(weighted, texts.vectors, share)
    else:
        weighted = trials.reranked(weighted)
    is_better = weighted.error + trials.standard_error(weighted, best) < best.error
    return (weighted, True) if is_better else (best, False)


def _judge_texts(
    trials: Trials, best: Trial, texts: NodeTextRows, marginals: Marginals
) -> tuple[Trial, NodeTextRows | None, dict[str, Any]]:
    """Compare the `best` trial with node texts to one without them.

    Returns the reranked winner, `texts` if they stay, and entries for the training summary.
    """
    share = _new_label_share(marginals, texts)
    # The driver fits the reranker while the executors work.
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(trials.reranked, best, texts.vectors, share)
        without = trials.run(best.c)
        with_texts = pending.result()
    summary = {"brier_scores": {"with_node_texts": best.error, "without": without.error}}
    if best.error <= without.error:
        return with_texts, texts, summary
    without = trials.reranked(without)
    if not marginals.direct_count[texts.batch.labels].all():
        # The probability that is set aside for new labels must not count against the texts.
        best = trials.reranked(best, texts.vectors) if share else with_texts
        allowance = _NEW_LABEL_ALLOWANCE * without.error + 2 * trials.standard_error(best, without)
        is_kept = best.error <= without.error + allowance
    else:
        is_kept = with_texts.error <= without.error
    return (with_texts, texts, summary) if is_kept else (without, None, summary)


def _new_label_share(marginals: Marginals, texts: NodeTextRows) -> float:
    """Guess the share of future rows that belong to labels with only `texts`, beyond chance.

    A long tail leaves about as many labels empty as have one row, and held-out rows show how rare
    those are. A few more look like new categories, which are nearly as frequent as the others.
    Where most leaves are empty, the corpus more likely covers only a part of the taxonomy.
    """
    n_new = int(np.count_nonzero(marginals.direct_count[np.unique(texts.batch.labels)] == 0))
    n_labels = n_new + np.count_nonzero(marginals.direct_count)
    n_single = int(np.count_nonzero(marginals.direct_count == 1))
    excess = max(n_new - n_single, 0) / int(n_labels)
    return 0.85 * min(excess, 0.1 * (1 - excess) ** 2)


def _fit_used_blocks(
    rows: TrainingRows,
    learner: Learner,
    c: float | None,
    blocks: Sequence[FeatureBlock],
    weights: BlockWeights | None,
) -> Fitted:
    """Fit and blend the blocks that have any weight, and add the weights to the summary."""
    if weights is None:
        return learner.fit(rows, c)
    is_used = weights.is_used if weights.is_used.any() else np.arange(len(blocks)) == 0
    fits = learner.fit_blocks(rows.persisted(), c, list(compress(blocks, is_used)))
    fitted = blend(fits, BlockWeights(weights.ends[is_used]))
    means = weights.ends.mean(axis=1)
    shares = zip(blocks, (means / (means.sum() or 1)).round(3).tolist(), strict=True)
    described = [{"block": block.name, "kind": block.kind, "weight": w} for block, w in shares]
    return Fitted(fitted.scorer, {"blocks": described, **fitted.summary})
