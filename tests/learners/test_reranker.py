from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse, special

from hierspark import Taxonomy
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.learners.reranking.candidates import Candidates
from hierspark.learners.reranking.reranker import Reranker
from hierspark.model.decoding import least_risk

EDGES = [(f"t{top}", None) for top in range(6)]
EDGES += [(f"t{top}.{leaf}", f"t{top}") for top in range(6) for leaf in range(5)]
TAXONOMY = Taxonomy.from_edges(EDGES)
IS_LABEL = TAXONOMY.is_leaf | (TAXONOMY.ids == "t0")
LABELS = np.flatnonzero(IS_LABEL)
CLOSURE = TAXONOMY.closure(np.arange(len(TAXONOMY))).toarray()
MARGINALS = Marginals.from_counts(TAXONOMY, IS_LABEL * 50)


@dataclass
class Softmax:
    """A scorer whose features are the logits of the labels."""

    marginals: Marginals = MARGINALS

    def scores(self, features, search):
        p = np.float32(special.softmax(features.toarray(), axis=1) @ CLOSURE[LABELS])
        is_reached = p[:, TAXONOMY.parent] > search.floor
        return sparse.csr_matrix((p[is_reached], is_reached.nonzero()), p.shape)


def rows(n_rows, seed, mislabelled):
    """Rows drawn from the scorer's own probabilities, but for a share with random labels."""
    random = np.random.default_rng(seed)
    logits = 6 * random.normal(size=(n_rows, len(LABELS)))
    chosen = np.argmax(logits + random.gumbel(size=logits.shape), axis=1)
    is_random = random.random(n_rows) < mislabelled
    chosen[is_random] = random.integers(len(LABELS), size=is_random.sum())
    return TrainingBatch.of(sparse.csr_matrix(np.float32(logits)), LABELS[chosen])


def fit(batch, marginals=MARGINALS, new_label_share=0.0):
    candidates = Candidates.of(Softmax().scores(batch.features, Search()), MARGINALS)
    return Reranker.fit(marginals, (), candidates, batch, new_label_share)


def real_and_expected_loss(scores, labels):
    predicted, weight = CLOSURE[least_risk(scores)], MARGINALS.edge_weight
    real = ((predicted != CLOSURE[labels]) @ weight).mean()
    return real, (np.abs(predicted - scores.toarray()) @ weight).mean()


@pytest.mark.parametrize("mislabelled", [0.0, 0.1])
def test_the_expected_loss_becomes_the_real_one_at_no_cost_in_risk(mislabelled):
    reranker, test = fit(rows(4000, 0, mislabelled)), rows(8000, 1, mislabelled)
    risk, claimed = real_and_expected_loss(Softmax().scores(test.features, EVERYTHING), test.labels)
    assert (claimed < 0.8 * risk) == (mislabelled > 0)

    scores = reranker.scores(Softmax(), test.features, EVERYTHING)
    new_risk, new_claim = real_and_expected_loss(scores, test.labels)
    assert new_claim == pytest.approx(new_risk, rel=0.06)
    assert new_risk <= 1.01 * risk


def test_scores_add_up_and_depend_on_neither_the_search_nor_the_batch():
    reranker, features = fit(rows(500, 0, 0.1)), rows(50, 1, 0.1).features
    narrow = reranker.scores(Softmax(), features, Search())
    wide = reranker.scores(Softmax(), features, EVERYTHING).toarray()
    assert narrow.nnz < wide.size
    np.testing.assert_array_equal(wide[narrow.nonzero()], narrow.data[narrow.data > 0])
    assert (wide[:, 0] == 1).all()
    assert (wide <= wide[:, TAXONOMY.parent]).all()
    top = np.flatnonzero(TAXONOMY.depth == 1)
    np.testing.assert_allclose(wide[:, top].sum(axis=1), 1, rtol=1e-5)
    alone = reranker.scores(Softmax(), features[7], EVERYTHING).toarray()
    np.testing.assert_allclose(alone[0], wide[7], rtol=1e-5)


def test_each_label_belongs_to_exactly_one_candidate():
    features = rows(1, 0, 0).features[np.zeros(len(LABELS), int)]
    candidates = Candidates.of(Softmax().scores(features, Search()), MARGINALS)
    assert candidates.is_subtree.any()
    held = np.add.reduceat(candidates.hold(LABELS, TAXONOMY), candidates.bounds[:-1])
    assert (held == 1).all()


def test_new_labels_get_the_share_that_held_out_rows_cannot_show():
    batch, new = rows(3000, 0, 0.05), LABELS[-3:]
    batch = batch.take(np.flatnonzero(~np.isin(batch.labels, new)))
    real = Marginals.from_counts(TAXONOMY, np.bincount(batch.labels, minlength=len(TAXONOMY)))

    def share_of_new(extra):
        scores = fit(batch, real, extra).scores(Softmax(), batch.features, Search())
        return scores[:, new].sum() / len(batch)

    assert share_of_new(0.0) < 0.01
    assert share_of_new(0.01) - share_of_new(0.0) == pytest.approx(0.01, abs=0.0005)
    assert share_of_new(0.5) < 0.05  # no more than a small part of the model's own doubt
