"""How far a model's expectations hold, as measured on reference rows for one way of decoding."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from hierspark.errors import InputError
from hierspark.model.expectation import Expectations, Forecaster

_MAX_BINS, _MIN_BIN_ROWS = 20, 100
# The threshold is the best of many, and the rows that it is then applied to vary too.
_PRECISION_SIGNIFICANCE = 0.01
DOUBTFUL_SHARE = 0.05


@dataclass(frozen=True)
class Curve:
    """A map from an expectation to what followed, which is linear between its points.

    Attributes
    ----------
    expected, mean : ndarray of shape (n_points,)
        The points, from the origin on. Neither ever falls.
    spread : ndarray of shape (n_points,)
        The standard deviation of the outcomes around each.
    mean_outcome, error : float
        The mean outcome of the rows that it was fitted to, and the standard error of the fit there.
    """

    expected: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    mean_outcome: float = 0.0
    error: float = 0.0

    @staticmethod
    def fit(expected: np.ndarray, outcomes: np.ndarray) -> Curve:
        """Fit an isotonic regression to bins of about equal size.

        Each bin's bias is first shrunk, as James and Stein do, by the share of all the bins' biases
        that chance explains. So the curve of a calibrated model adds no noise of its own.
        """
        n_bins = int(np.clip(len(expected) // _MIN_BIN_ROWS, 1, _MAX_BINS))
        edges = np.quantile(expected, np.linspace(0, 1, n_bins + 1)[1:-1])
        _, bins, rows = np.unique(
            np.searchsorted(edges, expected), return_inverse=True, return_counts=True
        )
        x = np.bincount(bins, expected) / rows
        bias = np.bincount(bins, outcomes - expected) / rows
        noise = np.bincount(bins, (outcomes - expected - bias[bins]) ** 2) @ (1 / rows)
        y = x + bias * max(1 - float(noise) / (float(rows @ bias**2) or 1), 0)
        x, y = np.append(0, x), np.append(0, _isotonic(y, rows))
        residuals = outcomes - Curve(x, y, y)(expected)
        spread = np.sqrt(np.bincount(bins, residuals**2) / rows)
        error = float(residuals.std() / len(outcomes) ** 0.5)
        return Curve(x, y, np.append(spread[0], spread), float(outcomes.mean()), error)

    def __call__(self, expected: np.ndarray) -> np.ndarray:
        """Map expectations. Beyond the last point, the excess is taken at face value."""
        excess = np.maximum(expected - self.expected[-1], 0)
        return np.interp(expected, self.expected, self.mean) + excess

    def spread_at(self, mean: np.ndarray) -> np.ndarray:
        """Estimate the standard deviation of the outcomes of rows with these mapped values."""
        return np.interp(mean, self.mean, self.spread)


@dataclass(frozen=True)
class Reliability:
    """What the reference rows show.

    Attributes
    ----------
    loss, accuracy : Curve
        The maps of those expectations.
    business_loss : Curve or None
        Likewise, if there are penalties.
    thresholds, precision : ndarray of shape (n_thresholds,)
        Expected accuracies before that map, in descending order, and a lower confidence bound on
        the share of exact predictions among the rows that reach each.
    doubtful : float
        The label probability that all but the most doubtful twentieth of the rows exceed.
    node_sums : ndarray of shape (4, n_nodes)
        The rows' result of `sum_by_node`.
    """

    loss: Curve
    accuracy: Curve
    business_loss: Curve | None
    thresholds: np.ndarray
    precision: np.ndarray
    doubtful: float
    node_sums: np.ndarray

    @staticmethod
    def fit(
        forecaster: Forecaster,
        scores: sparse.csr_matrix,
        predicted: sparse.csr_matrix,
        truth: sparse.csr_matrix,
    ) -> Reliability:
        """Compare the expectations for the closed sets `predicted` with the `truth`."""
        assert forecaster.weights is not None
        raw = forecaster.expect(scores, predicted)
        is_exact = (truth != predicted).getnnz(axis=1) == 0
        order = np.argsort(-raw.accuracy, kind="stable")
        ends = np.flatnonzero(np.diff(raw.accuracy[order], append=-1))  # ties go together
        right = np.cumsum(is_exact[order])[ends]
        bounds = special.betaincinv(
            np.maximum(right, 1e-9), ends + 2 - right, _PRECISION_SIGNIFICANCE
        )
        prices, business = forecaster.prices, None
        if prices:
            business = Curve.fit(raw.business_loss, prices.losses(truth, predicted))
        reliability = Reliability(
            loss=Curve.fit(raw.loss, forecaster.weights.losses(truth, predicted)),
            accuracy=Curve.fit(raw.accuracy, is_exact),
            business_loss=business,
            thresholds=raw.accuracy[order][ends],
            precision=bounds,
            doubtful=0.0,
            node_sums=np.zeros(0),
        )
        calibrated = reliability.calibrate(raw, forecaster.is_exclusive)
        return replace(
            reliability,
            doubtful=float(np.quantile(calibrated.label_probability, DOUBTFUL_SHARE)),
            node_sums=sum_by_node(forecaster, calibrated, predicted),
        )

    @property
    def rows(self) -> int:
        """The number of reference rows."""
        return int(self.node_sums[0, 0])

    def calibrate(self, raw: Expectations, is_exclusive: bool) -> Expectations:
        """Map a batch's expectations to what the reference rows had."""
        accuracy = np.minimum(self.accuracy(raw.accuracy), 1)
        return replace(
            raw,
            loss=self.loss(raw.loss),
            business_loss=(self.business_loss or np.asarray)(raw.business_loss),
            accuracy=accuracy,
            label_probability=raw.label_probability if is_exclusive else accuracy,
        )

    def threshold(self, precision: float) -> float:
        """Return the least unmapped accuracy at which the accepted rows reach `precision`."""
        if precision > self.precision.max():
            highest = np.floor(self.precision.max() * 1e3) / 1e3
            raise InputError(
                f"--precision {precision:g} is more than the model's {self.rows:,} held-out rows "
                f"can vouch for. Ask for at most {highest:g}, or train on more rows."
            )
        return float(self.thresholds[self.precision >= precision][-1])


def sum_by_node(
    forecaster: Forecaster, expected: Expectations, predicted: sparse.csr_matrix
) -> np.ndarray:
    """Sum a batch over each subtree, to an array of shape (4, n_nodes).

    First come the rows that are predicted in it. Doubtful rows are predicted higher up, so the rest
    is of the rows whose most probable label is in it: their number, their expected loss, and the
    squares of that.
    """
    likely = (
        forecaster.known.taxonomy.closure(expected.label) if forecaster.is_exclusive else predicted
    )
    powers = expected.loss[:, None] ** np.arange(3)
    return np.vstack([predicted.getnnz(axis=0), (likely.T @ powers).T])


def _isotonic(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit a rising sequence to a few values, by the min-max formula."""
    sums, totals = (np.append(0, np.cumsum(terms)) for terms in (values * weights, weights))
    return np.array(
        [
            ((sums[i + 1 :] - sums[: i + 1, None]) / (totals[i + 1 :] - totals[: i + 1, None]))
            .min(axis=1)
            .max()
            for i in range(len(values))
        ]
    )
