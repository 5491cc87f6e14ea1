"""Decoding under penalties, against trying every answer."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import penalties
from support.corpora import MUSIC, MUSIC_LABELS, indices, marginals_of, taxonomies

from hierspark import InputError, Taxonomy
from hierspark.features.arrays import vector_column
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import BEAM_FLOOR
from hierspark.model.external_scores import predictor_from_scores
from hierspark.model.prediction import BatchPredictor, decoder_for
from hierspark.model.priced_decoding import Prices
from hierspark.options.prediction import DecodeOptions, ScoresOptions
from hierspark.storage.nodes import Nodes

ROWS = 12


def closures(taxonomy):
    return taxonomy.closure(np.arange(len(taxonomy))).toarray()


def draw_rows(taxonomy, seed, has_sets=False):
    """Marginals, and P(subtree) under distributions over their labels that are far from even."""
    random, n_nodes = np.random.default_rng(seed), len(taxonomy)
    members = np.identity(n_nodes, bool)
    if has_sets:
        members |= random.random(members.shape) < 0.3
    sets = LabelSets.of(taxonomy, sparse.csr_matrix(members))
    marginals = Marginals.from_sets(sets, random.integers(1, 9, n_nodes))
    p_outcome = random.random((ROWS, n_nodes)) ** 8 * (random.random((ROWS, n_nodes)) < 0.8) + 0.0
    p_outcome[:, 0] += 1e-9
    p = p_outcome / p_outcome.sum(axis=1, keepdims=True) @ (members @ closures(taxonomy))
    return marginals, p.clip(0, 1)


def expected_losses(marginals, table, p, answers):
    """Of shape (n_rows, n_answers), for answers that are closed sets."""
    missed, wrong = penalties.prices(marginals.taxonomy, table, marginals.edge_weight)
    return (p * missed) @ ~answers.T + ((1 - p) * wrong) @ answers.T


def decode(marginals, table, p, **options):
    options = ScoresOptions(scores_kind="subtree", marginals="m", penalties=table, **options)
    predictor = predictor_from_scores(marginals.taxonomy, Nodes.plain(marginals), options)
    return predictor.to_pandas([vector_column(p)])


def assert_least(losses, chosen):
    np.testing.assert_allclose(chosen, losses.min(axis=1), rtol=1e-4, atol=1e-3)


@settings(max_examples=120)
@given(taxonomies(most_parents=3) | taxonomies(), st.integers(0, 999), st.data())
def test_one_node_of_a_tree_or_dag_is_the_best(taxonomy, seed, data):
    table = data.draw(penalties.tables(taxonomy))
    marginals, p = draw_rows(taxonomy, seed)
    nodes = indices(taxonomy, decode(marginals, table, p).prediction)
    losses = expected_losses(marginals, table, p, closures(taxonomy))
    assert_least(losses, losses[range(ROWS), nodes])


@settings(max_examples=120)
@given(taxonomies(most_nodes=8, most_parents=3) | taxonomies(), st.integers(0, 999), st.data())
def test_a_set_is_the_best_of_all_closed_sets(taxonomy, seed, data):
    table = data.draw(penalties.tables(taxonomy))
    marginals, p = draw_rows(taxonomy, seed, has_sets=True)
    subsets = np.array(list(product([True, False], repeat=len(taxonomy))))
    losses = expected_losses(marginals, table, p, np.unique(subsets @ closures(taxonomy), axis=0))
    predicted = taxonomy.close(decode(marginals, table, p, label_sets=True).prediction).toarray()
    assert_least(losses, expected_losses(marginals, table, p, predicted).diagonal())


@settings(max_examples=150)
@given(
    taxonomies(most_nodes=14),
    st.integers(0, 999),
    st.sampled_from([{}, {"leaves_only": True}, {"threshold": 0.05}, {"min_mass": 0.2}]),
    st.data(),
)
def test_a_beam_search_widens_until_the_best_node_is_certain(taxonomy, seed, options, data):
    table = data.draw(penalties.tables(taxonomy))
    marginals, p = draw_rows(taxonomy, seed)

    def search(rows, search):
        """As a scorer does, but with a first search that is far narrower."""
        dense, floor = rows.toarray(), 0.4 if search.floor == BEAM_FLOOR else search.floor
        is_reached = dense[:, taxonomy.parent] > floor
        return sparse.csr_matrix((dense[is_reached], is_reached.nonzero()), dense.shape)

    options = DecodeOptions(**options)
    prices = Prices.of(marginals, penalties.read(table, taxonomy))
    decoder = decoder_for(options, marginals, costs=prices)
    predictor = BatchPredictor(None, search, decoder, options, forecaster=None)
    nodes = predictor.choose(sparse.csr_matrix(np.float32(p))).nodes
    losses = expected_losses(marginals, table, p, closures(taxonomy))
    losses[(p < (options.threshold or 0)) | (marginals.p < (options.min_mass or 0))] = np.inf
    losses[:, ~taxonomy.is_leaf & options.leaves_only] = np.inf
    assert_least(losses, losses[range(ROWS), nodes])


@given(taxonomies(), st.integers(0, 999))
def test_neutral_penalties_change_no_prediction(taxonomy, seed):
    marginals, p = draw_rows(taxonomy, seed)
    neutral = pd.DataFrame({"node": [taxonomy.ids[1]], "missed": [1]})
    pd.testing.assert_frame_equal(decode(marginals, neutral, p), decode(marginals, None, p))


@given(taxonomies(), st.integers(0, 999))
def test_a_table_of_costs_is_minimised(taxonomy, seed):
    marginals, p = draw_rows(taxonomy, seed)
    table = np.random.default_rng(seed).random((len(taxonomy),) * 2, np.float32)
    scores = sparse.csr_matrix((np.float32(p).ravel(), np.indices(p.shape).reshape(2, -1)))
    nodes = decoder_for(DecodeOptions(), marginals, costs=table).decode(scores)
    losses = np.linalg.solve(closures(taxonomy).T.astype(float), p.T).T @ table
    assert_least(losses, losses[range(ROWS), nodes])


def test_a_node_that_does_not_pay_itself_can_join_two_parents_that_do():
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None), ("ab", "a"), ("ab", "b")])
    marginals = marginals_of(taxonomy, indices(taxonomy, ["a", "b"] * 5 + ["ab"]))
    p = np.array([[{"ALL": 1, "a": 0.5, "b": 0.5, "ab": 0}[node] for node in taxonomy.ids]])
    table = pd.DataFrame({"node": ["a", "b"], "missed": [10, 10]})
    assert decode(marginals, table, p).prediction.tolist() == ["ab"]


def test_what_cannot_honour_penalties_is_refused():
    table = pd.DataFrame({"node": ["jazz"], "missed": [10]})
    marginals = marginals_of(MUSIC, indices(MUSIC, MUSIC_LABELS))
    with pytest.raises(InputError, match="most-likely ignores costs"):
        decode(marginals, table, np.ones((1, 7)), decode="most-likely")
    with pytest.raises(InputError, match="needs --marginals"):
        ScoresOptions(scores_kind="label", penalties=table).check_scores()
