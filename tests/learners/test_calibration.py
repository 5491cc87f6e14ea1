import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from support.corpora import marginals_of, samples

from hierspark import Taxonomy
from hierspark.features.text import Analyzer, TextFeaturiser
from hierspark.learners.base.batch import TrainingBatch, content_hashes
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.learners.tree.calibration import TreeCalibrator
from hierspark.learners.tree.scorer import TreeScorer


def random_scorer(marginals, calibration, seed):
    branches, random = Branches.of(marginals), np.random.default_rng(seed)
    weights = sparse.csr_matrix(random.normal(size=(len(branches), 6)), dtype=np.float32)
    classifiers = LinearClassifiers(branches.offsets, weights, np.zeros(len(branches), np.float32))
    return TreeScorer(marginals, classifiers, calibration)


def random_rows(rows):
    return sparse.csr_matrix(np.random.default_rng(9).normal(size=(rows, 6)), dtype=np.float32)


@given(samples(most_rows=40, most_nodes=20), st.integers(0, 99))
def test_reweighed_scores_are_coherent_and_the_same_under_any_search(sample, seed):
    marginals = marginals_of(*sample)
    scorer = random_scorer(
        marginals, TreeCalibrator((2, 0, 0.1, 0), (1, 0, 0.5, -1), 1.2, 0.4), seed
    )
    scores = scorer.scores(random_rows(5), EVERYTHING).toarray()
    below = scores @ marginals.taxonomy.edges
    assert (scores <= scores[:, marginals.taxonomy.parent]).all()
    assert (below <= scores + 1e-5).all()
    assert_allclose((scores - below)[:, marginals.direct_count == 0], 0, atol=1e-5)
    reached = scorer.scores(random_rows(5), Search()).tocoo()
    assert_allclose(reached.data, scores[reached.row, reached.col], atol=1e-6)


@pytest.mark.parametrize("temperature", [0.3, 3])
def test_calibration_recovers_the_probabilities_that_drew_the_labels(temperature):
    taxonomy = Taxonomy.from_edges((k, (k - 1) // 3) for k in range(1, 13))
    leaves, rows = np.flatnonzero(taxonomy.is_leaf), random_rows(3000)
    honest = random_scorer(marginals_of(taxonomy, np.repeat(leaves, 50)), TreeCalibrator.at(1), 0)
    p = honest.scores(rows, EVERYTHING).toarray()
    draws = np.random.default_rng(0).random((3000, 1))
    labels = leaves[(draws * 0.9999 < p[:, leaves].cumsum(axis=1)).argmax(axis=1)]
    repaired, scores = honest.at_temperature(temperature).calibrated(TrainingBatch.of(rows, labels))
    assert (scores != repaired.scores(rows, Search())).nnz == 0
    assert np.abs(repaired.scores(rows, EVERYTHING).toarray() - p).mean() < 0.01


def test_texts_with_the_same_words_are_held_out_together():
    texts = pa.array(["wheat farming", "Farming, wheat", "wheat wheat farming", "wheat milling"])
    featuriser = TextFeaturiser.fit([texts], Analyzer((1, 2), (3, 5)))
    hashes = content_hashes(featuriser.transform([texts]), featuriser.is_single_word, range(0))
    assert hashes[0] == hashes[1] == hashes[2] != hashes[3]
