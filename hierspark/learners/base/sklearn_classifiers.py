"""scikit-learn classifiers as the base of a learner: building, fitting, scoring and storing them.

A *sibling group* is a range of binary problems that train on the same rows. Either each problem has
its own estimator, or one multiclass estimator stands for a whole group. A row's *signed cost* in a
problem is its sample weight, with the sign of its class; 0 leaves the row out.
"""

from __future__ import annotations

import pickle
import warnings
from contextvars import ContextVar
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import yaml
from scipy import sparse, special

from hierspark.errors import HiersparkWarning, InputError
from hierspark.learners.base.problems import Margins
from hierspark.learners.base.sklearn_weights import weight_parameters

NEEDS_TRUST = (
    "The model holds pickled scikit-learn classifiers, and loading a pickle can run any code. "
    "Load it only if you trust where it came from."
)
# While a model is read that the user has not said they trust, the message that refuses a pickle.
pickle_refusal: ContextVar[str | None] = ContextVar("pickle_refusal", default=None)
_MIN_PROBABILITY = 1e-3  # keeps margins finite where an estimator is certain
# An estimator gets a dense array if its rows are within both of these limits.
_MAX_DENSE_FEATURES = 2_000
_MAX_DENSE_ENTRIES = 2**25


def make_estimator(base: Any, parameters: tuple[str, ...]) -> Any:
    """Build an unfitted scikit-learn classifier, or raise an `InputError`.

    Parameters
    ----------
    base : str, class or estimator
        The option ``--base``: an import path, a class, or an estimator to clone.
    parameters : tuple of str
        The option ``--base-param``: parameters to set, each as ``KEY=VALUE``.
    """
    from sklearn.base import clone, is_classifier

    try:
        if isinstance(base, str):
            module, _, name = base.rpartition(".")
            base = getattr(import_module(module), name)
        pairs = (text.split("=", 1) for text in parameters)
        values = {key.strip(): _parse_value(value) for key, value in pairs}
        estimator = base(**values) if isinstance(base, type) else clone(base).set_params(**values)
        if is_classifier(estimator):
            return estimator
        reason = "it is not a classifier"
    except (ImportError, AttributeError, TypeError, ValueError, yaml.YAMLError) as error:
        reason = str(error)
    raise InputError(
        f"--base {base!r} cannot be used: {reason}. Give svm, logistic, naive-bayes, or a path "
        "such as sklearn.tree.DecisionTreeClassifier, with each --base-param as KEY=VALUE."
    )


def _parse_value(text: str) -> Any:
    """Parse a parameter's value as YAML, and also accept Python's ``None`` and floats."""
    if text.strip() == "None":
        return None
    value = yaml.safe_load(text)
    try:
        return float(value) if isinstance(value, str) else value  # YAML takes 1e-3 for text
    except ValueError:
        return value


@dataclass(frozen=True)
class FittedEstimator:
    """A fitted estimator, or a constant margin where there was nothing to learn.

    Attributes
    ----------
    estimator : estimator or None
        The scikit-learn classifier. None means that the margin is `constant`.
    used_features : ndarray or None
        The features that occur in its training rows. It sees only those columns.
    is_dense : bool
        Whether it takes a dense array.
    constant : float
        The margin if there is no estimator.
    converged : bool
        False if fitting raised a `ConvergenceWarning`.
    n_classes : int
        For a multiclass estimator, the number of problems that it stands for. Otherwise 0.
    """

    estimator: Any = None
    used_features: np.ndarray | None = None
    is_dense: bool = False
    constant: float = 0.0
    converged: bool = True
    n_classes: int = 0

    def binary_margins(self, rows: sparse.csr_matrix) -> np.ndarray:
        """Compute each row's decision function, or its log odds if the estimator has none."""
        estimator = self.estimator
        if estimator is None:
            return np.full(rows.shape[0], self.constant)
        rows = _estimator_input(rows, self.used_features, self.is_dense)
        if hasattr(estimator, "decision_function"):
            return estimator.decision_function(rows)
        if hasattr(estimator, "predict_proba"):
            p = estimator.predict_proba(rows)[:, 1]
        else:
            p = estimator.predict(rows).astype(float)
        return special.logit(np.clip(p, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))

    def class_margins(self, rows: sparse.csr_matrix) -> np.ndarray:
        """Compute log probabilities, or else the decision function: shape (n_rows, n_classes)."""
        estimator = self.estimator
        rows = _estimator_input(rows, self.used_features, self.is_dense)
        floor = _MIN_PROBABILITY / self.n_classes
        if hasattr(estimator, "predict_proba"):
            known = np.log(estimator.predict_proba(rows) + floor)
        elif hasattr(estimator, "decision_function"):
            known = estimator.decision_function(rows)
            known = known if known.ndim == 2 else np.outer(known, [-0.5, 0.5])
        else:
            known = np.log((estimator.predict(rows)[:, None] == estimator.classes_) + floor)
        # A sample of the rows may have missed some classes. They score far below the best one.
        unknown = known.max(axis=1, keepdims=True) + np.log(floor)
        margins = np.repeat(unknown, self.n_classes, axis=1)
        margins[:, estimator.classes_] = known
        return margins


@dataclass(frozen=True)
class SklearnBase:
    """A base classifier that fits clones of a scikit-learn estimator.

    Attributes
    ----------
    estimator : estimator
        The classifier to clone. It gets the costs as sample weights if it accepts any.
    multiclass : bool
        Fit one clone to all the problems. A problem's positive rows are then one class.
    """

    estimator: Any
    multiclass: bool = False

    def fit(
        self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int
    ) -> list[FittedEstimator]:
        """Fit an estimator to each column of `signed_costs`, or if `multiclass` one to them all."""
        if self.multiclass:
            return self._fit_multiclass(rows, signed_costs, seed)
        return [
            self._fit_binary(rows[costs != 0], costs[costs != 0], seed) for costs in signed_costs.T
        ]

    def _fit_binary(self, rows: sparse.csr_matrix, costs: np.ndarray, seed: int) -> FittedEstimator:
        """Fit one problem. With one class or no features, fall back on the smoothed log odds."""
        positive = costs > 0
        if positive.all() or not positive.any() or not rows.nnz:
            log_odds = np.log((positive.sum() + 0.5) / ((~positive).sum() + 0.5))
            return FittedEstimator(constant=float(log_odds))
        return self._fit_clone(rows, positive.astype(int), np.abs(costs), seed)

    def _fit_multiclass(
        self, rows: sparse.csr_matrix, costs: np.ndarray, seed: int
    ) -> list[FittedEstimator]:
        """Fit all problems. With one class or no features, fall back on the smoothed log counts."""
        row, label = np.nonzero(costs > 0)
        rows = rows[row]
        counts = np.bincount(label, minlength=costs.shape[1])
        if np.count_nonzero(counts) < 2 or not rows.nnz:
            return [FittedEstimator(constant=float(np.log(count + 0.5))) for count in counts]
        fitted = self._fit_clone(rows, label, costs[row, label], seed)
        return [replace(fitted, n_classes=len(counts))]

    def _fit_clone(
        self, rows: sparse.csr_matrix, labels: np.ndarray, costs: np.ndarray, seed: int
    ) -> FittedEstimator:
        """Fit a clone of the estimator, with `seed` for each random state that is not set."""
        from sklearn.base import clone
        from sklearn.exceptions import ConvergenceWarning

        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: seed})
        weights = dict.fromkeys(weight_parameters(estimator)[0], costs / costs.mean())
        used = np.unique(rows.indices)
        n_entries = rows.shape[0] * len(used)
        is_dense = len(used) <= _MAX_DENSE_FEATURES and n_entries <= _MAX_DENSE_ENTRIES
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                estimator.fit(_estimator_input(rows, used, is_dense), labels, **weights)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"--base {type(estimator).__name__} failed on a node with {len(costs):,} rows: "
                    f"{' '.join(str(error).split())} Change --base-param, or choose another --base."
                ) from error
        converged = not any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
        return FittedEstimator(estimator, used, is_dense, converged=converged)


def _estimator_input(rows: sparse.csr_matrix, features: np.ndarray | None, is_dense: bool) -> Any:
    """Select the columns that an estimator uses, in the form that it takes."""
    rows = rows[:, features]
    return rows.toarray() if is_dense else rows.sorted_indices()


@dataclass(frozen=True)
class SklearnClassifiers:
    """The fitted estimators of all problems, with the interface of `LinearClassifiers`.

    Attributes
    ----------
    offsets : ndarray of shape (n_groups + 1,)
        The problems of sibling group g are ``offsets[g]:offsets[g + 1]``.
    fitted : list of FittedEstimator
        One for each problem. A multiclass estimator stands at the first problem of its group.
    """

    offsets: np.ndarray
    fitted: list[FittedEstimator]

    @staticmethod
    def of(offsets: np.ndarray, fits: dict[range, list[FittedEstimator]]) -> SklearnClassifiers:
        """Assemble the fits of ranges of problems. The other problems get the margin 0."""
        fitted = [FittedEstimator()] * offsets[-1]
        for chunk, fit in fits.items():
            fitted[chunk.start : chunk.start + len(fit)] = fit
        return SklearnClassifiers(offsets, fitted)

    @property
    def bias(self) -> np.ndarray:
        """Zeros, because the margins already include any intercept."""
        return np.zeros(len(self.fitted), np.float32)

    @property
    def weights(self) -> sparse.csr_matrix:
        """Not available, because an estimator need not be linear: raises an `InputError`."""
        raise InputError("Only the built-in bases have feature weights. Train with --base svm.")

    def margins(self, features: sparse.csr_matrix) -> Margins:
        """Return a function that computes the margins for (row, sibling group) pairs."""

        def pair_margins(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
            bounds = np.concatenate([[0], np.cumsum(np.diff(self.offsets)[groups])])
            out = np.zeros(bounds[-1], np.float32)
            for group in np.unique(groups):  # each estimator is called once, for all of its rows
                pairs = np.flatnonzero(groups == group)
                group_features = features[rows[pairs]]
                siblings = self.fitted[self.offsets[group] : self.offsets[group + 1]]
                for sibling, fitted in enumerate(siblings):
                    if fitted.n_classes:
                        positions = bounds[pairs, None] + np.arange(fitted.n_classes)
                        out[positions] = fitted.class_margins(group_features)
                        break
                    out[bounds[pairs] + sibling] = fitted.binary_margins(group_features)
            return out

        return pair_margins

    def columns(self) -> dict[str, pa.Array]:
        """Return the stored columns, with a row for each problem. Only estimators are pickled."""
        fits = self.fitted
        return {
            "estimator": pa.array([pickle.dumps(fit.estimator) for fit in fits], pa.large_binary()),
            "features": pa.array([fit.used_features for fit in fits], pa.list_(pa.int32())),
            "is_dense": pa.array([fit.is_dense for fit in fits]),
            "constant": pa.array([fit.constant for fit in fits]),
            "converged": pa.array([fit.converged for fit in fits]),
            "classes": pa.array([fit.n_classes for fit in fits]),
        }

    @staticmethod
    def restore(offsets: np.ndarray, table: pa.Table) -> SklearnClassifiers:
        """Rebuild the classifiers from a table that has their `columns`, and warn of the pickle."""
        if refusal := pickle_refusal.get():
            raise InputError(refusal)
        warnings.warn(NEEDS_TRUST, HiersparkWarning, stacklevel=2)
        fitted = [
            FittedEstimator(
                estimator=pickle.loads(row["estimator"]),
                used_features=np.array(row["features"] or [], int),
                is_dense=row["is_dense"],
                constant=row["constant"],
                converged=row["converged"],
                n_classes=row["classes"],
            )
            for row in table.to_pylist()
        ]
        return SklearnClassifiers(offsets, fitted)
