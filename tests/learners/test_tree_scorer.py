import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from support.corpora import marginals_of, samples

from hierspark.learners.base.branches import Branches
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.learners.tree.calibration import TreeCalibrator
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.model import decoding


@st.composite
def scorers(draw):
    """Marginals, random weights for their branches, and some rows."""
    marginals = marginals_of(*draw(samples(most_rows=30, most_nodes=15)))
    branches, seed = Branches.of(marginals), draw(st.integers(0, 99))
    weights = sparse.random(len(branches), 20, 0.5, "csr", np.float32, random_state=seed) * 3
    bias = np.random.default_rng(seed).normal(size=len(branches)).astype(np.float32)
    rows = sparse.random(8, 20, 0.3, "csr", np.float32, random_state=seed)
    return (
        marginals,
        TreeScorer(
            marginals, LinearClassifiers(branches.offsets, weights, bias), TreeCalibrator.at(1)
        ),
        rows,
    )


def literal_scores(scorer, rows):
    branches = scorer.branches
    margins = (rows @ scorer.classifiers.weights.T).toarray() + scorer.classifiers.bias
    scores = np.zeros((rows.shape[0], len(branches.offsets) - 1))
    scores[:, 0] = 1
    for parent in np.unique(branches.parent):
        siblings = np.flatnonzero(branches.parent == parent)
        for node, probability in zip(
            branches.node[siblings], softmax(margins[:, siblings], 1).T, strict=True
        ):
            if node != parent:
                scores[:, node] = scores[:, parent] * probability
    return scores


@given(scorers())
def test_scores_are_products_of_softmaxes_in_any_batch(case):
    _, scorer, rows = case
    scores = scorer.scores(rows, EVERYTHING).toarray()
    assert_allclose(scores, literal_scores(scorer, rows), atol=1e-5)
    assert_array_equal(scorer.scores(rows[3], EVERYTHING).toarray()[0], scores[3])


@given(scorers())
def test_decoding_a_partial_search_finds_the_best_of_all_nodes(case):
    marginals, scorer, rows = case
    taxonomy, scores = marginals.taxonomy, literal_scores(scorer, rows)
    own = scores - scores @ taxonomy.edges
    likely = decoding.Decoder(marginals, "most-likely").decode(scorer.scores(rows, Search()))
    assert_array_equal(likely, own.argmax(axis=1))

    closure = taxonomy.closure(np.arange(len(taxonomy)))
    risks = (
        own @ EdgeWeights.of(marginals, leave_one_out=False).compare_all(closure, closure).cost()
    )
    safest = decoding.least_risk(scorer.scores(rows, Search()))
    assert_allclose(risks[range(8), safest], risks.min(axis=1), atol=1e-5)
    assert marginals.count[safest].all()
