"""A scikit-learn classifier for each binary problem, or one for all the classes of a family."""

from __future__ import annotations

import pickle
import warnings
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import yaml
from scipy import sparse, special

from hierspark.errors import HiersparkWarning, InputError
from hierspark.learners.base.beam import Margins

NEEDS_TRUST = (
    "The model holds pickled scikit-learn classifiers, and loading a pickle can run any code. "
    "Load it only if you trust where it came from."
)
_MIN_PROBABILITY = 1e-3
_DENSE_FEATURES, _DENSE_CELLS = 2_000, 2**25


def make_estimator(base: Any, parameters: tuple[str, ...]) -> Any:
    """The classifier of ``--base``, an import path or an object, with its ``--base-param``."""
    from sklearn.base import clone, is_classifier

    try:
        if isinstance(base, str):
            module, _, name = base.rpartition(".")
            base = getattr(import_module(module), name)
        pairs = (text.split("=", 1) for text in parameters)
        values = {key.strip(): _parsed(value) for key, value in pairs}
        estimator = base(**values) if isinstance(base, type) else clone(base).set_params(**values)
        if is_classifier(estimator):
            return estimator
        problem = "it is not a classifier"
    except (ImportError, AttributeError, TypeError, ValueError, yaml.YAMLError) as error:
        problem = str(error)
    raise InputError(
        f"--base {base!r} cannot be used: {problem}. Give svm, logistic, naive-bayes, or a path "
        "such as sklearn.tree.DecisionTreeClassifier, with each --base-param as KEY=VALUE."
    )


def _parsed(text: str) -> Any:
    if text.strip() == "None":
        return None
    value = yaml.safe_load(text)
    try:
        return float(value) if isinstance(value, str) else value  # YAML takes 1e-3 for text
    except ValueError:
        return value


@dataclass(frozen=True)
class Fitted:
    """A fitted `estimator` of the `features` that its rows used, or a `constant` margin.

    With `classes`, it stands for that many problems, from its own on.
    """

    estimator: Any = None
    features: np.ndarray | None = None
    is_dense: bool = False
    constant: float = 0.0
    converged: bool = True
    classes: int = 0

    def margins(self, rows: sparse.csr_matrix) -> np.ndarray:
        """The log odds, or the decision function where there are no probabilities."""
        if self.estimator is None:
            return np.full(rows.shape[0], self.constant)
        rows = _prepared(rows, self.features, self.is_dense)
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(rows)
        has_probabilities = hasattr(self.estimator, "predict_proba")
        p = (
            self.estimator.predict_proba(rows)[:, 1]
            if has_probabilities
            else self.estimator.predict(rows)
        )
        return special.logit(np.clip(p * 1.0, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))

    def class_margins(self, rows: sparse.csr_matrix) -> np.ndarray:
        """For each class, the log probability, or the decision function where there is none."""
        rows, estimator = _prepared(rows, self.features, self.is_dense), self.estimator
        least = _MIN_PROBABILITY / self.classes
        if hasattr(estimator, "predict_proba"):
            known = np.log(estimator.predict_proba(rows) + least)
        elif hasattr(estimator, "decision_function"):
            known = estimator.decision_function(rows)
            known = known if known.ndim == 2 else np.outer(known, [-0.5, 0.5])
        else:
            known = np.log((estimator.predict(rows)[:, None] == estimator.classes_) + least)
        margins = np.repeat(known.max(axis=1, keepdims=True) + np.log(least), self.classes, axis=1)
        margins[:, estimator.classes_] = known  # a sample may have missed some classes
        return margins


@dataclass(frozen=True)
class SklearnBase:
    """Fits a copy of `estimator` to each problem, with costs as sample weights if it takes any.

    If `multiclass`, it fits one copy to all the problems, whose positive rows are its classes.
    """

    estimator: Any
    multiclass: bool = False

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int) -> list[Fitted]:
        """One for each column of `signed_costs`, or one for them all."""
        if self.multiclass:
            return self._fit_classes(rows, signed_costs, seed)
        return [
            self._fit_binary(rows[costs != 0], costs[costs != 0], seed) for costs in signed_costs.T
        ]

    def _fit_binary(self, rows: sparse.csr_matrix, costs: np.ndarray, seed: int) -> Fitted:
        positive = costs > 0
        if positive.all() or not positive.any() or not rows.nnz:
            return Fitted(
                constant=float(np.log((positive.sum() + 0.5) / ((~positive).sum() + 0.5)))
            )
        return self._fit_one(rows, positive.astype(int), np.abs(costs), seed)

    def _fit_classes(self, rows: sparse.csr_matrix, costs: np.ndarray, seed: int) -> list[Fitted]:
        row, label = np.nonzero(costs > 0)
        counts, rows = np.bincount(label, minlength=costs.shape[1]), rows[row]
        if np.count_nonzero(counts) < 2 or not rows.nnz:
            return [Fitted(constant=float(np.log(count + 0.5))) for count in counts]
        return [replace(self._fit_one(rows, label, costs[row, label], seed), classes=len(counts))]

    def _fit_one(
        self, rows: sparse.csr_matrix, labels: np.ndarray, costs: np.ndarray, seed: int
    ) -> Fitted:
        from sklearn.base import clone
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.utils.validation import has_fit_parameter

        estimator, features = clone(self.estimator), np.unique(rows.indices)
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=seed)
        weights = {"sample_weight": costs / costs.mean()}
        weights = weights if has_fit_parameter(estimator, "sample_weight") else {}
        is_dense = (
            len(features) <= _DENSE_FEATURES and rows.shape[0] * len(features) <= _DENSE_CELLS
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                estimator.fit(_prepared(rows, features, is_dense), labels, **weights)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"--base {type(estimator).__name__} failed on a node with {len(costs):,} rows: "
                    f"{' '.join(str(error).split())} Change --base-param, or choose another --base."
                ) from error
        converged = not any(issubclass(each.category, ConvergenceWarning) for each in caught)
        return Fitted(estimator, features, is_dense, converged=converged)


def _prepared(rows: sparse.csr_matrix, features: np.ndarray | None, is_dense: bool) -> Any:
    rows = rows[:, features]
    return rows.toarray() if is_dense else rows.sorted_indices()


@dataclass(frozen=True)
class SklearnClassifiers:
    """A `Fitted` for each problem; `offsets` groups them in families."""

    offsets: np.ndarray
    fitted: list[Fitted]

    @staticmethod
    def of(offsets: np.ndarray, fits: dict[range, list[Fitted]]) -> SklearnClassifiers:
        """From the groups that were trained. The other problems get the margin 0."""
        fitted = [Fitted()] * offsets[-1]
        for group, fit in fits.items():
            fitted[group.start : group.start + len(fit)] = fit
        return SklearnClassifiers(offsets, fitted)

    @property
    def bias(self) -> np.ndarray:
        """None of its own: the margins include it."""
        return np.zeros(len(self.fitted), np.float32)

    @property
    def weights(self) -> sparse.csr_matrix:
        """Refused, as a classifier need not be linear."""
        raise InputError("Only the built-in bases have feature weights. Train with --base svm.")

    def margins(self, features: sparse.csr_matrix) -> Margins:
        """Each classifier is called once for all the rows that reach it."""

        def of_pairs(rows: np.ndarray, families: np.ndarray) -> np.ndarray:
            bounds = np.concatenate([[0], np.cumsum(np.diff(self.offsets)[families])])
            out = np.zeros(bounds[-1], np.float32)
            for family in np.unique(families):
                pairs = np.flatnonzero(families == family)
                reaching = features[rows[pairs]]
                for k, fitted in enumerate(
                    self.fitted[self.offsets[family] : self.offsets[family + 1]]
                ):
                    if fitted.classes:
                        places = bounds[pairs, None] + np.arange(fitted.classes)
                        out[places] = fitted.class_margins(reaching)
                        break
                    out[bounds[pairs] + k] = fitted.margins(reaching)
            return out

        return of_pairs

    def columns(self) -> dict[str, pa.Array]:
        """For the stored table. Only the classifiers themselves are pickled."""
        parts = {name: [getattr(each, name) for each in self.fitted] for name in vars(Fitted())}
        parts["estimator"] = [pickle.dumps(estimator) for estimator in parts["estimator"]]
        types = {"estimator": pa.large_binary(), "features": pa.list_(pa.int32())}
        return {name: pa.array(values, types.get(name)) for name, values in parts.items()}

    @staticmethod
    def restore(offsets: np.ndarray, features: int, table: pa.Table) -> SklearnClassifiers:
        """The inverse of `columns`."""
        warnings.warn(NEEDS_TRUST, HiersparkWarning, stacklevel=2)
        fitted = []
        for row in table.select(list(vars(Fitted()))).to_pylist():
            row["estimator"], row["features"] = (
                pickle.loads(row["estimator"]),
                np.array(row["features"] or [], int),
            )
            fitted.append(Fitted(**row))
        return SklearnClassifiers(offsets, fitted)
