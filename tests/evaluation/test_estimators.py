import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support import oracles
from support.corpora import MUSIC, samples

from hierspark.evaluation import bounds, intervals
from hierspark.evaluation.landing_strip import land, strip_rows


@given(samples(most_rows=60, most_nodes=5), st.integers(0, 99), st.integers(1, 3))
def test_the_landing_strip_follows_the_paper(sample, seed, classifiers):
    taxonomy, labels = sample
    labels = np.tile(labels, 1 + seed % 4)
    predictions = np.random.default_rng(seed).choice([0, *labels], (len(labels), classifiers))
    strip = strip_rows(len(labels))
    runs = [oracles.landing_terms(taxonomy, labels, column, strip) for column in predictions.T]
    common_t = min((len(run) for run in runs if run), default=0)
    for landing, run in zip(land(taxonomy, labels, predictions), runs, strict=True):
        assert (landing.terms is None) == (run is None)
        if run:
            assert_allclose(landing.terms, run[:common_t], atol=1e-12)


def test_the_bounds_check_values():
    beta = np.array([0.01])
    assert_allclose(bounds.scan_bias(beta, 2500), 3.505e-4, rtol=1e-3)
    assert_allclose(bounds.scan_bias(beta, 5000), 9.74e-15, rtol=1e-3)
    assert_allclose(bounds.scan_failure(beta, 101), 1 / np.e)
    assert_allclose(bounds.landing_failure(beta, 100), 1 / np.e)
    assert_allclose(bounds.scan_variance(np.exp([-1.0, 0])), [18, 0])
    assert bounds.least_terms(np.array([0.5, 0.25]), 100, 19) == 10
    variance, margin = bounds.scan_variance(beta), bounds.chebyshev_margin(np.repeat(beta, 2), 50)
    assert_allclose(2 * variance / (variance + 50 * margin**2), 0.05)


def test_theorem_7_holds_for_the_root():
    for rows in range(2, 30):
        root = np.zeros(rows, np.int32)
        terms = land(MUSIC, root, root[:, None])[0].terms
        assert len(terms) >= bounds.least_terms(np.ones(1), rows, strip_rows(rows))


def test_holm():
    adjusted = intervals.holm(np.array([0.04, 0.01, 0.03, 0.005, 0.9]))
    assert_allclose(adjusted, [0.09, 0.04, 0.09, 0.025, 0.9])
    assert_allclose(intervals.holm(np.array([0.6, 0.7])), 1)


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_wilson(hits):
    expected = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert_allclose(intervals.wilson(np.array(hits / 20), np.array(20)), expected)
