"""Passing costs and row weights to a scikit-learn classifier, as its sample weights.

scikit-learn's own metadata routing is not used, as versions before 1.4 lack it.
"""

import warnings
from typing import Any

from hierspark.errors import HiersparkWarning, InputError
from hierspark.options.base import flag
from hierspark.options.training import TrainOptions


def weight_parameters(estimator: Any) -> tuple[list[str], bool]:
    """Find how to pass sample weights to the `fit` of a classifier, which may wrap others.

    Returns
    -------
    names : list of str
        The keywords that take the weights, such as ``svc__sample_weight`` for a Pipeline.
    is_complete : bool
        Whether every classifier inside then learns from them.
    """
    from sklearn import ensemble
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.feature_selection import RFE
    from sklearn.model_selection._search import BaseSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        step, classifier = estimator.steps[-1]
        names, is_complete = weight_parameters(classifier)
        return [f"{step}__{name}" for name in names], is_complete
    if isinstance(estimator, BaseSearchCV) or type(estimator) is RFE:  # these pass keywords on
        return weight_parameters(estimator.estimator)
    is_committee = isinstance(estimator, ensemble.VotingClassifier | ensemble.StackingClassifier)
    if not (is_committee or has_fit_parameter(estimator, "sample_weight")):
        return [], False
    inner = [weight_parameters(classifier) for classifier in _inner_classifiers(estimator)]
    if isinstance(estimator, CalibratedClassifierCV) and inner:  # it passes other keywords on
        names, is_complete = inner[0]
        return sorted({"sample_weight", *names}), is_complete
    resamples = isinstance(estimator, ensemble.BaggingClassifier)  # in proportion to the weights
    if resamples or all(route == (["sample_weight"], True) for route in inner):
        return ["sample_weight"], True
    return [] if is_committee else ["sample_weight"], False


def _inner_classifiers(estimator: Any) -> list[Any]:
    """List the classifiers that a meta-estimator wraps directly."""
    from sklearn.base import is_classifier

    values = (value for name, value in estimator.get_params().items() if "__" not in name)
    return [value for value in values if hasattr(value, "fit") and is_classifier(value)]


def check_sample_weights(estimator: Any, options: TrainOptions) -> None:
    """Refuse a classifier that would ignore the user's weights or costs.

    If it would ignore only the exact costs, which the user did not ask for, warn.
    """
    if weight_parameters(estimator)[1]:
        return
    reason = f"this --base {type(estimator).__name__} cannot learn from sample weights"
    remedy = "Choose a classifier whose fit() has sample_weight, alone or at the end of a Pipeline"
    for name in ("weight_col", "costs_col", "costs_from"):
        if getattr(options, name):
            raise InputError(f"{flag(name)} cannot be honoured: {reason}. {remedy}.")
    if options.reads_costs:
        warnings.warn(
            f"The costs are not used, since {reason}. {remedy}, or use --learner binarized, "
            "which has no costs.",
            HiersparkWarning,
            stacklevel=2,
        )
