"""What the scores expect of a prediction, and its correction on reference rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.isotonic import isotonic_regression
from support import penalties
from support.corpora import MUSIC, MUSIC_LABELS, indices, marginals_of, taxonomies

from hierspark import InputError
from hierspark.features.arrays import vector_column
from hierspark.model import coherence
from hierspark.model.expectation import Forecaster
from hierspark.model.external_scores import predictor_from_scores
from hierspark.model.reference import ReferenceRows
from hierspark.model.reliability import Curve, _isotonic
from hierspark.model.selection import doubtful_and_varied
from hierspark.model.suspicion import log_probabilities
from hierspark.options.prediction import DecodeOptions, ScoresOptions
from hierspark.storage.nodes import Nodes

MARGINALS = marginals_of(MUSIC, indices(MUSIC, MUSIC_LABELS * 10))
LEAVES = np.flatnonzero(MUSIC.is_leaf)


def scores_of(p_label, taxonomy):
    return coherence.shrink_siblings(coherence.sum_subtrees(p_label, taxonomy), taxonomy)


@given(taxonomies(), st.integers(0, 999), st.data())
def test_expectations_are_means_over_the_labels(taxonomy, seed, data):
    random, n_nodes = np.random.default_rng(seed), len(taxonomy)
    marginals = marginals_of(taxonomy, np.repeat(range(n_nodes), random.integers(1, 9, n_nodes)))
    table = data.draw(penalties.tables(taxonomy))
    p_label, nodes = random.dirichlet(np.ones(n_nodes), 6), random.integers(n_nodes, size=6)
    forecaster = Forecaster(marginals, marginals, True, penalties.read(table, taxonomy))
    scores, predicted = scores_of(p_label, taxonomy), taxonomy.closure(nodes)
    expected = forecaster.expect(scores, predicted)

    truth, answers = taxonomy.closure(np.arange(n_nodes)).toarray(), predicted.toarray()
    weights = marginals.edge_weight
    for value, (missed, wrong) in (
        (expected.loss, (weights, weights)),
        (expected.business_loss, penalties.prices(taxonomy, table, weights)),
    ):
        losses = ~answers @ (truth * missed).T + answers @ (~truth * wrong).T
        assert_allclose(value, (p_label * losses).sum(axis=1), rtol=1e-4, atol=1e-3)
    assert_allclose(expected.accuracy, p_label[range(6), nodes], atol=1e-5)
    assert_allclose(expected.label_probability, p_label.max(axis=1), atol=1e-5)
    log_p = log_probabilities(forecaster, scores, predicted)
    assert_allclose(np.exp(log_p), p_label[range(6), nodes], atol=1e-4)


def test_a_subtree_that_was_not_opened_counts_as_its_training_rows():
    prior = MARGINALS.direct_count[None] / MARGINALS.rows
    whole = scores_of(prior, MUSIC)
    top = sparse.csr_matrix(whole.multiply(MUSIC.depth <= 1))
    top.eliminate_zeros()
    forecaster, root = Forecaster(MARGINALS, MARGINALS, True), MUSIC.closure([0])
    assert_allclose(forecaster.expect(top, root).loss, forecaster.expect(whole, root).loss, 1e-6)
    vivaldi = MUSIC.closure([MUSIC.index("vivaldi")])
    assert np.exp(log_probabilities(forecaster, top, vivaldi)) == pytest.approx(1 / 8, abs=1e-4)


def test_a_sets_probability_is_that_of_its_decisions():
    p = {"ALL": 1, "music": 0.9, "sport": 0.8, "jazz": 0.72, "classical": 0.09}
    scores = sparse.csr_matrix([[p.get(node, 0) for node in MUSIC.ids]])
    forecaster = Forecaster(MARGINALS, MARGINALS, False)
    for members, expected in ((["jazz", "sport"], 0.9 * 0.8 * 0.8 * 0.9), (["ALL"], 0)):
        closed = MUSIC.close([members]).sorted_indices()
        assert forecaster.expect(scores, closed).accuracy == pytest.approx(expected)


@given(st.lists(st.tuples(st.floats(0, 9), st.integers(1, 9)), min_size=1, max_size=20))
def test_the_isotonic_fit_is_scikit_learns(points):
    values, weights = np.array(points).T
    assert_allclose(
        _isotonic(values, weights), isotonic_regression(values, sample_weight=weights), atol=1e-9
    )


def test_a_curve_removes_a_bias_and_rises_beyond_its_rows():
    random = np.random.default_rng(0)
    expected = random.uniform(0, 2, 6000)
    curve = Curve.fit(expected, random.exponential(1.5 * expected))
    assert_allclose(curve(np.array([0.5, 1, 1.5])), [0.75, 1.5, 2.25], rtol=0.15)
    assert curve(np.array([6.0])) > curve(np.array([2.0])) + 3.9


def overconfident_rows(random, n_rows):
    """The probabilities that a model gives, and labels drawn from flatter ones."""
    true = random.dirichlet(np.full(len(LEAVES), 0.25), n_rows)
    labels = LEAVES[(true.cumsum(axis=1) > random.random((n_rows, 1))).argmax(axis=1)]
    p_label = np.zeros((n_rows, len(MUSIC)))
    p_label[:, LEAVES] = true**2 / (true**2).sum(axis=1, keepdims=True)
    return p_label, labels


def calibrated(random, n_rows, **options):
    p_label, labels = overconfident_rows(random, n_rows)
    reference = ReferenceRows.of(scores_of(p_label, MUSIC), MUSIC.closure(labels), MUSIC)
    reference = ReferenceRows.from_table(reference.table(), len(MUSIC))
    predictor = predictor_from_scores(
        MUSIC, Nodes.plain(MARGINALS), ScoresOptions(scores_kind="label", marginals="m")
    )
    return replace(predictor, options=DecodeOptions(**options)).calibrated(reference)


def test_accepted_rows_reach_the_precision_in_nine_runs_of_ten():
    random, reached, shares = np.random.default_rng(0), [], []
    for _ in range(40):
        p_label, labels = overconfident_rows(random, 1000)
        rows = calibrated(random, 1000, precision=0.8).to_pandas([vector_column(p_label)])
        reached.append((rows.prediction == MUSIC.ids[labels])[rows.accepted].mean() >= 0.8)
        shares.append(rows.accepted.mean())
    assert np.mean(reached) >= 0.9
    assert np.mean(shares) > 0.25
    with pytest.raises(InputError, match="can vouch for"):
        calibrated(random, 100, precision=0.999)


def test_the_expected_loss_of_an_overconfident_model_is_corrected():
    random = np.random.default_rng(1)
    predictor, (p_label, labels) = calibrated(random, 5000), overconfident_rows(random, 5000)
    rows = predictor.to_pandas([vector_column(p_label)])
    predicted = MUSIC.closure(indices(MUSIC, rows.prediction))
    true = predictor.forecaster.weights.losses(MUSIC.closure(labels), predicted).mean()
    raw = predictor.forecaster.expect(scores_of(p_label, MUSIC), predicted).loss.mean()
    assert raw < 0.7 * true
    assert rows.expected_loss.mean() == pytest.approx(true, rel=0.07)


def test_rows_for_training_are_doubtful_and_unlike_each_other():
    rows = pd.DataFrame({"term": [0, 0, 0, 1, 2], "doubt": [0.9, 0.9, 0.9, 0.5, 0.1]})
    features = sparse.identity(3, format="csr")[rows.term]
    picked = doubtful_and_varied(features, rows.doubt.to_numpy(), np.zeros(5), 2)
    assert picked.tolist() == [0, 3]
