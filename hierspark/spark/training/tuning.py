"""Choosing a learner's C and its calibration on held-out training rows.

C is the weight of the loss against the regulariser. A *trial* fits the learner at one C without the
held-out rows, calibrates it on them, and measures its Brier score there. The final model is fitted
to all rows, with the C and the calibration of the best trial.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from scipy import sparse

from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.calibration import brier_score
from hierspark.learners.base.scorer import Scorer, with_scores
from hierspark.options.training import TrainOptions
from hierspark.spark.training.rows import TrainingRows

_HELD_OUT_FRACTION = 0.2
_MIN_HELD_OUT_ROWS, _MAX_HELD_OUT_ROWS = 30, 6_000
_MAX_HELD_OUT_ENTRIES = 5e6  # the driver holds the features of the held-out rows
_C_STEP = 4.0  # the ratio between neighbouring values of C
_MAX_TRIALS = 4
_MIN_RELATIVE_GAIN = 0.01  # the search stops after a step that lowers the error by less


@dataclass(frozen=True)
class Fitted:
    """The result of a fit: the `scorer`, and entries for the model's training `summary`."""

    scorer: Scorer
    summary: dict[str, Any]


@dataclass(frozen=True)
class Learner:
    """A learner, as tuning sees it.

    Attributes
    ----------
    fit : callable
        Fits some rows at a given C, and returns a scorer at its default temperature.
    first_c : float or None
        The first value of C to try. None if the learner has no C; `fit` then receives None.
    """

    fit: Callable[[TrainingRows, Any], Fitted]
    first_c: float | None


@dataclass(frozen=True)
class Trial:
    """A fit at one value of C, evaluated on held-out rows.

    Attributes
    ----------
    c : float or None
        The value of C.
    scorer : Scorer
        The calibrated scorer.
    held_out : TrainingBatch
        The rows that it was not trained on.
    scores : csr_matrix of shape (n_held_out, n_nodes)
        Its probabilities for those rows.
    error : float
        Their Brier score.
    """

    c: float | None
    scorer: Scorer
    held_out: TrainingBatch
    scores: sparse.csr_matrix
    error: float


def fit_tuned(
    rows: TrainingRows, learner: Learner, options: TrainOptions
) -> tuple[Fitted, Trial | None]:
    """Fit all rows, after tuning C and the calibration unless `options` sets them.

    Returns
    -------
    fitted : Fitted
        The final scorer, with the trials in its summary.
    best : Trial or None
        The best trial. None if there was nothing to tune, or too few rows to hold any out.
    """
    tunes_c = options.c is None and learner.first_c is not None
    has_enough_rows = _HELD_OUT_FRACTION * rows.marginals.rows >= _MIN_HELD_OUT_ROWS
    trials = []
    if (tunes_c or options.temperature is None) and has_enough_rows:
        rows = rows.persisted()
        trials = _run_trials(rows, learner, options, tunes_c)
    best = min(trials, key=lambda trial: trial.error, default=None)
    c = best.c if best else options.c or learner.first_c
    with rows.cluster.stage("Training on all rows"):
        fitted = learner.fit(rows, c)
    scorer = fitted.scorer
    if best:
        scorer = scorer.with_calibration(best.scorer.calibration)
    elif options.temperature:
        scorer = scorer.at_temperature(options.temperature)
    summary = {
        "c": c,
        "held_out_rows": len(best.held_out) if best else 0,
        "trials": [{"c": trial.c, "brier_score": trial.error} for trial in trials],
    }
    return Fitted(scorer, summary | fitted.summary), best


def _run_trials(
    rows: TrainingRows, learner: Learner, options: TrainOptions, tunes_c: bool
) -> list[Trial]:
    """Try two values of C, and continue in the better direction while the error falls.

    Without `tunes_c`, run the one trial that calibration needs.
    """
    max_rows = min(_MAX_HELD_OUT_ROWS, _MAX_HELD_OUT_ENTRIES / max(rows.entries_per_row, 1))
    fraction = min(_HELD_OUT_FRACTION, max_rows / rows.marginals.rows)
    with rows.cluster.stage("Holding out rows"):
        rest, held_out = rows.hold_out(fraction, options.seed)
    # Duplicates are held out together, so copies of a few rows can leave either side too small.
    is_balanced = _MIN_HELD_OUT_ROWS / 2 <= len(held_out) < rest.marginals.rows
    if not (is_balanced and held_out.weights.any()):
        return []
    truth = held_out.truth(rest.marginals.taxonomy)

    def fit(c: float | None) -> Scorer:
        with rows.cluster.stage(f"Trying C = {c:.3g}" if c else "Fitting, to calibrate"):
            return learner.fit(rest, c).scorer

    def evaluate(c: float | None, scorer: Scorer) -> Trial:
        if options.temperature:
            scorer, scores = with_scores(scorer.at_temperature(options.temperature), held_out)
        else:
            scorer, scores = scorer.calibrated(held_out)
        error = brier_score(scores, truth, rest.marginals.edge_weight, held_out.weights)
        return Trial(c, scorer, held_out, scores, error)

    def run_trial(c: float | None) -> Trial:
        return evaluate(c, fit(c))

    first_c = options.c or learner.first_c
    if not (tunes_c and first_c):
        return [run_trial(first_c)]
    # The driver evaluates the first fit while the executors work on the second.
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(evaluate, first_c, fit(first_c))
        second = run_trial(first_c * _C_STEP)
        first = pending.result()
    step = _C_STEP if second.error < first.error else 1 / _C_STEP
    trials = sorted([first, second], key=lambda trial: -trial.error)
    while len(trials) < _MAX_TRIALS:
        previous, latest = trials[-2:]
        has_improved = latest.error < (1 - _MIN_RELATIVE_GAIN) * previous.error
        if not has_improved:
            break
        trials.append(run_trial((latest.c or 0) * step))
    return trials
