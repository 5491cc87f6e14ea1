import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.corpora import marginals_of, samples

from hierspark import InputError, Taxonomy
from hierspark.labels.marginals import Marginals
from hierspark.model import coherence
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.decoding import RULES, Decoder

# ALL, a, a1, a2, b, b1
TREE = Taxonomy.from_edges([("a", None), ("b", None), ("a1", "a"), ("a2", "a"), ("b1", "b")])


@st.composite
def cases(draw):
    """Marginals, and the probabilities of their labels for some rows."""
    marginals = marginals_of(*draw(samples(most_rows=30, most_nodes=15)))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    p_label = (random.random((6, len(marginals.taxonomy))) ** 4 + 1e-3) * (
        marginals.direct_count > 0
    )
    return marginals, p_label / p_label.sum(axis=1, keepdims=True)


def literal(marginals, p_label, rule, threshold, leaves_only, min_mass):
    taxonomy = marginals.taxonomy
    p = np.array([p_label[taxonomy.subtree(v)].sum() for v in range(len(taxonomy))])
    labels = [v for v in np.flatnonzero(p_label) if taxonomy.is_leaf[v] or not leaves_only]
    if rule == "most-likely":
        node = max(labels, key=p_label.__getitem__)
    elif rule == "min-risk" and threshold is None:
        step = marginals.edge_weight * (1 - 2 * p)
        nodes = labels if leaves_only else np.flatnonzero(marginals.count)[::-1]
        node = min(nodes, key=lambda v: round(step[taxonomy.ancestors(v)].sum(), 9))
        while not leaves_only and node and p[node] <= 0.5:
            node = taxonomy.parent[node]
    else:
        node = 0
        while below := [v for v in taxonomy.children(node) if set(taxonomy.subtree(v)) & {*labels}]:
            best = max(below, key=p.__getitem__)
            if rule == "top-down" and not leaves_only and p_label[node] > p[best]:
                break
            node = best
    while node and (p[node] < (threshold or 0) or marginals.p[node] < min_mass):
        node = taxonomy.parent[node]
    return node


@pytest.mark.parametrize("rule", RULES)
@given(cases(), st.sampled_from([None, 0.0, 0.2, 0.8]), st.sampled_from([0.0, 0.3]))
def test_decoders_agree_with_their_definitions(rule, case, threshold, min_mass):
    marginals, p_label = case
    scores = coherence.shrink_siblings(
        coherence.sum_subtrees(p_label, marginals.taxonomy), marginals.taxonomy
    )
    for settings in [(rule, threshold, False, min_mass), (rule, None, True, 0.0)]:
        decoder = Decoder(marginals, *settings)
        if decoder.is_label.any():
            assert decoder.decode(scores).tolist() == [
                literal(marginals, x, *settings) for x in p_label
            ]


@given(cases(), st.integers(1, 20))
def test_top_labels(case, k):
    marginals, p_label = case
    scores = coherence.shrink_siblings(
        coherence.sum_subtrees(p_label, marginals.taxonomy), marginals.taxonomy
    )
    offsets, nodes, p = Decoder(marginals).top_labels(scores, k)
    k = min(k, np.count_nonzero(p_label[0]))
    assert (np.diff(offsets) == k).all()
    assert_allclose(p.reshape(-1, k), -np.sort(-p_label)[:, :k], atol=1e-6)
    assert_allclose(p, p_label[np.repeat(range(6), k), nodes], atol=1e-6)


@pytest.mark.parametrize("rule", RULES)
def test_the_fitted_threshold_delivers_its_correctness_despite_overconfidence(rule):
    random, marginals = np.random.default_rng(0), Marginals.from_counts(TREE, np.ones(6, int))
    true = random.dirichlet(np.full(6, 0.15), 22_000)
    labels = (true.cumsum(axis=1) < random.random((len(true), 1))).sum(axis=1)
    scores = coherence.shrink_siblings(
        coherence.sum_subtrees(true**2 / (true**2).sum(axis=1, keepdims=True), TREE), TREE
    )

    def delivered(rows):
        threshold = CorrectnessCurve.fit(marginals, scores[:rows], labels[:rows]).threshold(
            rule, 0.9
        )
        nodes = Decoder(marginals, rule, threshold).decode(scores[2000:])
        return (TREE.lowest_common_ancestor(nodes, labels[2000:]) == nodes).mean()

    assert 0.9 <= delivered(2000) < 0.93
    assert delivered(40) >= 0.9
    with pytest.raises(InputError, match="10 held-out rows can vouch"):
        delivered(10)
