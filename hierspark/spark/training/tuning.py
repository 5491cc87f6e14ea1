"""Choosing the regularisation and the calibration from held-out training rows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from scipy import sparse

from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.scorer import Scorer, with_scores
from hierspark.learners.tree.calibration import brier
from hierspark.options.training import TrainOptions
from hierspark.spark.training.rows import TrainingRows

_HELD_OUT_SHARE, _MAX_HELD_OUT, _MAX_HELD_OUT_ENTRIES, _MIN_HELD_OUT = 0.2, 6_000, 5e6, 30
_STEP, _MAX_TRIALS = 4.0, 4
_WORTHWHILE_GAIN = 0.01


@dataclass(frozen=True)
class Fitted:
    """A scorer at its default temperature, and facts for the training summary."""

    scorer: Scorer
    summary: dict[str, Any]


@dataclass(frozen=True)
class Learner:
    """How to `fit` some rows at a given C, and the C to try first; None where there is no C."""

    fit: Callable[[TrainingRows, Any], Fitted]
    first_c: float | None


@dataclass(frozen=True)
class Trial:
    """A `scorer` fitted without the `held_out` rows, with its `scores` and `error` there."""

    c: float | None
    scorer: Scorer
    held_out: TrainingBatch
    scores: sparse.csr_matrix
    error: float


def fit_tuned(
    rows: TrainingRows, learner: Learner, options: TrainOptions
) -> tuple[Fitted, Trial | None]:
    """Fit all rows with what `options` fix and held-out rows choose; also the trial that won."""
    trials: list[Trial] = []
    searches = options.c is None and learner.first_c is not None
    if (
        searches or options.temperature is None
    ) and _HELD_OUT_SHARE * rows.marginals.rows >= _MIN_HELD_OUT:
        rows = rows.persisted()
        trials = _run_trials(rows, learner, options, searches)
    best = min(trials, key=lambda trial: trial.error, default=None)
    c = best.c if best else options.c or learner.first_c
    with rows.cluster.stage("Training on all rows"):
        fitted = learner.fit(rows, c)
    scorer = fitted.scorer
    if best:
        scorer = scorer.with_calibration(best.scorer.calibration)
    elif options.temperature:
        scorer = scorer.at_temperature(options.temperature)
    tuning = {
        "c": c,
        "held_out_rows": len(best.held_out) if best else 0,
        "trials": [{"c": trial.c, "brier_score": trial.error} for trial in trials],
    }
    return Fitted(scorer, tuning | fitted.summary), best


def _run_trials(
    rows: TrainingRows, learner: Learner, options: TrainOptions, searches: bool
) -> list[Trial]:
    """Try two values of C, and walk on in the better direction for as long as that pays."""
    most = min(_MAX_HELD_OUT, _MAX_HELD_OUT_ENTRIES / max(rows.entries_per_row, 1))
    with rows.cluster.stage("Holding out rows"):
        rest, held = rows.hold_out(min(_HELD_OUT_SHARE, most / rows.marginals.rows), options.seed)
    if not _MIN_HELD_OUT / 2 <= len(held) < rest.marginals.rows or not held.weights.any():
        return []  # the rows are mostly copies of a few
    truth = held.truth(rest.marginals.taxonomy)

    def fit(c: float | None) -> Scorer:
        with rows.cluster.stage(f"Trying C = {c:.3g}" if c else "Fitting, to calibrate"):
            return learner.fit(rest, c).scorer

    def judge(c: float | None, scorer: Scorer) -> Trial:
        if options.temperature:
            scorer, scores = with_scores(scorer.at_temperature(options.temperature), held)
        else:
            scorer, scores = scorer.calibrated(held)
        return Trial(
            c, scorer, held, scores, brier(scores, truth, rest.marginals.edge_weight, held.weights)
        )

    def attempt(c: float | None) -> Trial:
        return judge(c, fit(c))

    first = options.c or learner.first_c
    if not (searches and first):
        return [attempt(first)]
    with ThreadPoolExecutor(1) as driver:  # judges the first while the executors fit the second
        judged = driver.submit(judge, first, fit(first))
        second = attempt(first * _STEP)
        trials = [judged.result(), second]
    step = _STEP if trials[1].error < trials[0].error else 1 / _STEP
    trials.sort(key=lambda trial: -trial.error)
    while (
        len(trials) < _MAX_TRIALS and trials[-1].error < (1 - _WORTHWHILE_GAIN) * trials[-2].error
    ):
        trials.append(attempt((trials[-1].c or 0) * step))
    return trials
