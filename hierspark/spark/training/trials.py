"""Trying a learner's settings on held-out training rows.

C is the weight of the loss against the regulariser. A *trial* fits the learner at one C without the
held-out rows, weighs its blocks of features and calibrates it on them, and measures its Brier score
there, plus the business risk if the business has set costs.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hierspark.features.blocks import FeatureBlock
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.block_weights import BlockWeights
from hierspark.learners.base.calibration import brier_scores
from hierspark.learners.base.scorer import BEAM_FLOOR, Scorer, Search, with_scores
from hierspark.learners.reranking.candidates import Candidates
from hierspark.learners.reranking.reranker import Reranker, search_floor
from hierspark.options.training import TrainOptions
from hierspark.spark.training.business_costs import BusinessCosts
from hierspark.spark.training.learner import Fitted, Learner, blend, weigh_blocks
from hierspark.spark.training.rows import TrainingRows

_HELD_OUT_FRACTION = 0.2
_MIN_HELD_OUT_ROWS, _MAX_HELD_OUT_ROWS = 30, 6_000
_MAX_HELD_OUT_ENTRIES = 5e6  # the driver holds the features of the held-out rows
_C_STEP = 4.0  # the ratio between neighbouring values of C
_MAX_TRIALS = 4
_MIN_RELATIVE_GAIN = 0.01  # the search stops after a step that lowers the error by less


@dataclass(frozen=True)
class Trial:
    """A fit at one value of C, evaluated on held-out rows.

    Attributes
    ----------
    c : float or None
        The value of C.
    scorer : Scorer
        The calibrated scorer.
    block_weights : BlockWeights or None
        How much each block of features counts in it. None if they were fitted together.
    scores : csr_matrix of shape (n_held_out, n_nodes)
        The probabilities for the held-out rows.
    error : float
        Their Brier score, plus any business risk.
    reranker : Reranker or None
        If there is one, `scores` and `error` are those after reranking.
    """

    c: float | None
    scorer: Scorer
    block_weights: BlockWeights | None
    scores: sparse.csr_matrix
    error: float
    reranker: Reranker | None = None


@dataclass(frozen=True)
class Trials:
    """A split of the training rows, on which trials are run.

    Attributes
    ----------
    rest : TrainingRows
        The rows to fit.
    held_out : TrainingBatch
        The other rows.
    marginals : Marginals
        The label counts of the real rows in `rest`, which weigh the edges in the Brier score.
    learner : Learner
    blocks : sequence of FeatureBlock
        The blocks of features to fit apart, if any.
    temperature : float or None
        The user's temperature, which takes the place of a fitted calibration.
    costs : BusinessCosts
        Any costs by which trials are judged.
    """

    rest: TrainingRows
    held_out: TrainingBatch
    marginals: Marginals
    learner: Learner
    blocks: Sequence[FeatureBlock]
    temperature: float | None
    costs: BusinessCosts

    @staticmethod
    def are_possible(marginals: Marginals) -> bool:
        """Return whether there are enough rows to hold some out."""
        return _HELD_OUT_FRACTION * marginals.rows >= _MIN_HELD_OUT_ROWS

    @staticmethod
    def of(
        rows: TrainingRows,
        learner: Learner,
        blocks: Sequence[FeatureBlock],
        options: TrainOptions,
        costs: BusinessCosts,
    ) -> Trials | None:
        """Hold out some of `rows`. Return None if that leaves too few on either side."""
        max_rows = min(_MAX_HELD_OUT_ROWS, _MAX_HELD_OUT_ENTRIES / max(rows.entries_per_row, 1))
        fraction = min(_HELD_OUT_FRACTION, max_rows / rows.marginals.rows)
        with rows.cluster.stage("Holding out rows"):
            rest, held_out = rows.hold_out(fraction, options.seed)
        # Duplicates are held out together, so copies of a few rows can leave either side too small.
        is_balanced = _MIN_HELD_OUT_ROWS / 2 <= len(held_out) < rest.marginals.rows
        if not (is_balanced and held_out.weights.any()):
            return None
        return Trials(rest, held_out, rest.marginals, learner, blocks, options.temperature, costs)

    def run(self, c: float | None) -> Trial:
        """Run one trial."""
        return self._evaluate(c, self._fit(c))

    def search(self, first_c: float) -> list[Trial]:
        """Try two values of C, and continue in the better direction while the error falls."""
        # The driver evaluates the first fit while the executors work on the second.
        with ThreadPoolExecutor(1) as thread:
            pending = thread.submit(self._evaluate, first_c, self._fit(first_c))
            second = self.run(first_c * _C_STEP)
            first = pending.result()
        step = _C_STEP if second.error < first.error else 1 / _C_STEP
        trials = sorted([first, second], key=lambda trial: -trial.error)
        while len(trials) < _MAX_TRIALS:
            previous, latest = trials[-2:]
            has_improved = latest.error < (1 - _MIN_RELATIVE_GAIN) * previous.error
            if not has_improved:
                break
            trials.append(self.run((latest.c or 0) * step))
        return trials

    def reranked(
        self, trial: Trial, vectors: tuple[sparse.csr_matrix, ...] = (), new_label_share: float = 0
    ) -> Trial:
        """Add a reranker to a trial, where one applies. `Reranker.fit` explains the arguments."""
        if self.temperature or not self.marginals.is_single_path or self.held_out.sets is not None:
            return trial
        features, floor = self.held_out.features, search_floor(new_label_share)
        scores = trial.scores
        if floor < BEAM_FLOOR:
            scores = trial.scorer.scores(features, Search(floor))
        candidates = Candidates.of(scores, trial.scorer.marginals)
        reranker = Reranker.fit(
            self.marginals, vectors, candidates, self.held_out, new_label_share, floor
        )
        scores = reranker.rerank(candidates, features)
        return replace(
            trial, scores=scores, error=self._error(trial.scorer, scores), reranker=reranker
        )

    def standard_error(self, first: Trial, second: Trial) -> float:
        """Estimate the standard error of the difference between two trials' errors."""
        one, other = (self._errors(trial.scorer, trial.scores) for trial in (first, second))
        shares = self.held_out.weights / self.held_out.weights.sum()
        return float(np.linalg.norm(shares * (one - other - (first.error - second.error))))

    def business_risk(self, trial: Trial) -> float:
        """Decode a trial's scores by the business's costs, and compute the mean of those."""
        losses = self.costs.losses(trial.scores, self.held_out, trial.scorer.marginals)
        return float(np.average(losses, weights=self.held_out.weights))

    def _fit(self, c: float | None) -> list[Fitted]:
        with self.rest.cluster.stage(f"Trying C = {c:.3g}" if c else "Fitting, to calibrate"):
            return self.learner.fit_blocks(self.rest, c, self.blocks)

    def _evaluate(self, c: float | None, fits: list[Fitted]) -> Trial:
        weights = weigh_blocks(fits, self.held_out)
        scorer = blend(fits, weights).scorer
        if self.temperature:
            scorer, scores = with_scores(scorer.at_temperature(self.temperature), self.held_out)
        else:
            scorer, scores = scorer.calibrated(self.held_out)
        return Trial(c, scorer, weights, scores, self._error(scorer, scores))

    def _error(self, scorer: Scorer, scores: sparse.csr_matrix) -> float:
        return float(np.average(self._errors(scorer, scores), weights=self.held_out.weights))

    def _errors(self, scorer: Scorer, scores: sparse.csr_matrix) -> np.ndarray:
        """Compute the error of each held-out row."""
        if self.costs:
            return self.costs.errors(scores, self.held_out, scorer.marginals)
        truth = self.held_out.truth(self.marginals.taxonomy)
        return brier_scores(scores, truth, self.marginals.edge_weight)
