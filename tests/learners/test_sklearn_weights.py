"""Costs and weights reach a scikit-learn classifier, whatever wraps it, or the user is told."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from hierspark import HiersparkWarning, InputError
from hierspark.learners.base.sklearn_classifiers import SklearnBase
from hierspark.learners.base.sklearn_weights import check_sample_weights
from hierspark.options.training import TrainOptions

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")

ROWS = sparse.csr_matrix(np.random.default_rng(0).random((80, 2)))
COSTS = np.tile([50.0, -1, -1, -1], 20)[:, None]  # the minority outweighs the rest


class Weighted(LogisticRegression):
    """Fails unless it is fitted with unequal weights."""

    def fit(self, X, y, sample_weight=None):
        assert np.ptp(sample_weight) > 0
        return super().fit(X, y, sample_weight=sample_weight)


def pipeline(classifier):
    return make_pipeline(MaxAbsScaler(), classifier)


def margins(estimator):
    (fitted,) = SklearnBase(estimator).fit(ROWS, COSTS, seed=0)
    return fitted.binary_margins(ROWS)


def check(estimator, **options):
    check_sample_weights(estimator, TrainOptions.of({"text_col": "text", **options}))


@pytest.mark.parametrize(
    "estimator",
    [
        pipeline(Weighted()),
        pipeline(pipeline(Weighted())),
        GridSearchCV(pipeline(Weighted()), {"weighted__C": [1, 2]}, cv=2),
        pipeline(GridSearchCV(Weighted(), {"C": [1, 2]}, cv=2)),
        RFE(Weighted()),
        CalibratedClassifierCV(Weighted(), cv=2),
        CalibratedClassifierCV(pipeline(Weighted()), cv=2),
        ensemble.AdaBoostClassifier(Weighted(), n_estimators=1),
        ensemble.BaggingClassifier(LogisticRegression(), n_estimators=3),
        ensemble.VotingClassifier([("a", Weighted()), ("b", Weighted())], voting="soft"),
        ensemble.StackingClassifier([("a", Weighted())], Weighted(), cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_costs_reach_the_classifier(estimator):
    check(estimator, weight_col="w")
    assert (margins(estimator) > 0).mean() > 0.9


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        pipeline(KNeighborsClassifier()),
        CalibratedClassifierCV(KNeighborsClassifier(), cv=2),
        OneVsRestClassifier(LogisticRegression()),
        ensemble.VotingClassifier([("a", pipeline(LogisticRegression()))]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_classifier_that_would_drop_them_is_refused_or_warned_of(estimator):
    for option in ("weight_col", "costs_col", "costs_from"):
        with pytest.raises(InputError, match=f"--{option.replace('_', '-')} cannot be honoured"):
            check(estimator, **{option: "x"})
    with pytest.warns(HiersparkWarning, match="The costs are not used"):
        check(estimator)
    check(estimator, learner="binarized")
    assert np.isfinite(margins(estimator)).all()


def test_the_steps_of_a_pipeline_are_seeded():
    forest = ensemble.ExtraTreesClassifier(3, max_depth=2)
    np.testing.assert_array_equal(margins(make_pipeline(forest)), margins(forest))
