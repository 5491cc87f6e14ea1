from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import average_precision_score
from support import oracles
from support.corpora import MUSIC, samples

from hierspark import InputError
from hierspark.compute.reduction import merge
from hierspark.evaluation.average_precision import ScoredEntries, ScoreHistogram, Thresholds
from hierspark.metrics import auprc


@given(samples(most_parents=3), st.integers(0, 999), st.sampled_from([1, 12]))
def test_it_equals_scikit_learn(sample, seed, digits):
    (taxonomy, labels), random = sample, np.random.default_rng(seed)
    sets = [[label, random.integers(len(taxonomy))] for label in labels]
    true = np.array(
        [[v in oracles.closed(taxonomy, *s) for v in range(len(taxonomy))] for s in sets]
    )
    scores, weight = random.random(true.shape).round(digits), random.integers(0, 4, len(sets))
    actual = auprc([taxonomy.ids[s] for s in sets], scores, taxonomy, sample_weight=weight)
    entries = true[:, 1:].ravel(), scores[:, 1:].ravel()
    weight = np.repeat(weight, len(taxonomy) - 1)
    expected = (
        average_precision_score(*entries, sample_weight=weight) if weight @ entries[0] else np.nan
    )
    assert actual == pytest.approx(expected, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize(
    "shaped",
    [
        lambda x: x,
        lambda x: np.exp(30 * x - 400),
        lambda x: np.where(x > 0, 1 - 1e-9 + 1e-10 * x, np.exp(50 * x - 1)),
        lambda x: np.clip(x, 0.5, 2),
        lambda x: np.where(np.abs(x - 1) < 0.5, 1, x),
    ],
    ids=["plain", "tiny", "crowded", "tied at the ends", "tied in the middle"],
)
def test_quantiles_of_sorted_parts_come_close(shaped):
    random = np.random.default_rng(0)
    true = random.random((20_000, 8)) < 0.2
    scores, weight = shaped(random.normal(1.5 * true)), random.lognormal(size=len(true))
    parts = [
        ScoredEntries(scores[rows], sparse.csr_matrix(true[rows]), weight[rows])
        for rows in np.array_split(np.argsort(scores.max(axis=1)), 100)
    ]
    thresholds = reduce(merge, (Thresholds.of(*part.positives(), 500) for part in parts)).scores
    actual = reduce(
        merge, (ScoreHistogram.of(part, thresholds) for part in parts)
    ).average_precision()
    expected = average_precision_score(true.ravel(), scores.ravel(), sample_weight=weight.repeat(8))
    assert len(thresholds) <= 500
    assert actual == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([[0.5] * 6], {}, "a row of 6 numbers.*needs 7"),
        ([[np.nan] * 7], {}, "NaN"),
        ([0.5], {}, "row of numbers"),
        ([[0.5] * 7] * 2, {}, "same length"),
        ([[0.5] * 7], {"sample_weight": [-1]}, "negative"),
    ],
)
def test_bad_scores(scores, options, message):
    with pytest.raises(InputError, match=message):
        auprc(["jazz"], scores, MUSIC, **options)
