import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from support import oracles
from support.corpora import marginals_of, samples, taxonomies

from hierspark import metrics
from hierspark.labels.counts import sum_label_counts
from hierspark.labels.interior import Relabelling
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.packing import pack
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.learners.multilabel.calibration import PlattCalibrator
from hierspark.learners.multilabel.problems import Conditionals
from hierspark.learners.multilabel.scorer import MultilabelScorer
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.exact_costs import ExactCosts
from hierspark.model.set_decoding import SetDecoder
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR


@st.composite
def set_samples(draw):
    """The counts of label sets on a tree or DAG, the sets as read, and as closed by the oracle."""
    taxonomy = draw(taxonomies(most_parents=draw(st.integers(1, 3))))
    members = st.lists(st.integers(0, len(taxonomy) - 1), min_size=1, max_size=3)
    rows = draw(st.lists(members, min_size=1, max_size=10))
    table = pa.table(
        {
            "label": [MEMBER_SEPARATOR.join(taxonomy.ids[row]) for row in rows],
            "rows": [1] * len(rows),
        }
    )
    label_counts = sum_label_counts(lambda function: function(table), taxonomy, "error")
    return (
        label_counts.marginals,
        label_counts.codes.encode(table["label"]),
        [oracles.closed(taxonomy, *row) for row in rows],
    )


def scorer_for(marginals, seed):
    groups, random = Conditionals(marginals, False).groups, np.random.default_rng(seed)
    weights = sparse.csr_matrix(random.normal(size=(len(groups.node), 4)), dtype=np.float32)
    classifiers = LinearClassifiers(groups.offsets, weights, np.ones(len(groups.node), np.float32))
    rows = sparse.csr_matrix(random.normal(size=(6, 4)), dtype=np.float32)
    return MultilabelScorer(marginals, classifiers, PlattCalibrator.at(1)), rows


@given(set_samples())
def test_a_row_counts_once_for_a_node_and_costs_are_edge_sums(sample):
    marginals, labels, closed = sample
    taxonomy, nodes = marginals.taxonomy, range(len(marginals.taxonomy))
    assert marginals.count.tolist() == [sum(v in held for held in closed) for v in nodes]
    assert marginals.parents_count.tolist() == [
        sum(set(taxonomy.parents(v)) <= held for held in closed) for v in nodes
    ]
    assert marginals.direct_count.tolist() == [
        sum(v in held and not set(taxonomy.children(v)) & held for held in closed) for v in nodes
    ]
    costs = ExactCosts(EdgeWeights.of(marginals, leave_one_out=True), "calibrated")
    expected = [
        oracles.edge_sum(taxonomy, closed[0] ^ oracles.closed(taxonomy, u), closed[1:])
        for u in nodes
    ]
    assert_allclose(costs.dense(labels)[0], expected, atol=1e-5)
    path = costs.path(labels)[0]
    assert_allclose(path.data, np.array(expected)[path.indices], atol=1e-5)

    moved = Nodes(marginals, Relabelling.to_leaves(taxonomy, marginals.direct_count > 0))
    assert Nodes.from_table(moved.table()).table().equals(moved.table())


@given(set_samples())
def test_risk_of_sets_is_the_weight_of_the_symmetric_difference(sample):
    marginals, _, closed = sample
    taxonomy, predicted = marginals.taxonomy, closed[1:] + closed[:1]
    losses = [
        oracles.edge_sum(taxonomy, closed[i] ^ predicted[i], closed[:i] + closed[i + 1 :])
        for i in range(len(closed))
    ]
    node_ids = ([taxonomy.ids[list(held)] for held in column] for column in (closed, predicted))
    assert metrics.calibrated_risk(*node_ids, taxonomy) == pytest.approx(np.mean(losses))


@given(samples())
def test_on_a_single_label_tree_sets_give_the_single_label_results(sample):
    taxonomy, labels = sample
    singles = [taxonomy.ids[column] for column in (labels, labels[::-1])]
    sets = (
        [taxonomy.ids[taxonomy.ancestors(node)] for node in column]
        for column in (labels, labels[::-1])
    )
    expected = metrics.all_metrics(*singles, taxonomy)
    assert_allclose(metrics.all_metrics(*sets, taxonomy), expected, atol=1e-12)
    assert marginals_of(taxonomy, labels).is_single_path


@given(set_samples(), st.booleans())
def test_a_node_trains_on_the_rows_that_hold_all_its_parents(sample, by_cost):
    marginals, labels, closed = sample
    problems, trained = Conditionals(marginals, by_cost), set()
    features = sparse.csr_matrix((len(labels), 1), dtype=np.float32)
    batch = TrainingBatch(
        features, labels.nodes, np.ones(len(labels)), labels.code, sets=labels.distinct[labels.code]
    )
    members = problems.groups_of(batch).toarray()
    for group in (group for task in pack(problems, 2, 100).tasks for group in task):
        rows = np.flatnonzero(
            members[:, np.searchsorted(problems.offsets, group.start, "right") - 1]
        )
        for node, costs in zip(
            problems.groups.node[group],
            problems.signed_costs(batch.take(rows), group).T,
            strict=True,
        ):
            assert rows.tolist() == [
                i for i, held in enumerate(closed) if set(marginals.taxonomy.parents(node)) <= held
            ]
            if costs.any():
                trained.add(node)
                assert (costs > 0).tolist() == [node in closed[i] for i in rows]
    assert trained == set(
        np.flatnonzero((marginals.count > 0) & (marginals.count < marginals.parents_count))
    )


@given(set_samples(), st.integers(0, 99), st.booleans(), st.sampled_from([0.2, 0.5, 0.9]))
def test_no_prediction_holds_a_node_without_its_ancestors(sample, seed, top_down, threshold):
    marginals, taxonomy = sample[0], sample[0].taxonomy
    scorer, rows = scorer_for(marginals, seed)
    scores, decoder = scorer.scores(rows, EVERYTHING), SetDecoder(marginals, threshold, 0, top_down)
    child, parent = taxonomy.edges.nonzero()
    assert (scores.toarray()[:, child] <= scores.toarray()[:, parent]).all()
    for closed, specific, p in zip(
        decoder.closed(scores), decoder.sets(scores), scores.toarray(), strict=True
    ):
        assert set(closed.indices) == oracles.closed(taxonomy, *specific.indices)
        assert not any(set(taxonomy.children(v)) & set(closed.indices) for v in specific.indices)
        assert marginals.count[closed.indices].all()
        assert top_down or set(closed.indices) == set(np.flatnonzero(p > threshold))
    if not top_down:
        assert (
            decoder.sets(scorer.scores(rows, Search(floor=threshold))) != decoder.sets(scores)
        ).nnz == 0


@given(set_samples(), st.integers(0, 99))
def test_one_node_of_a_dag_has_the_least_expected_loss(sample, seed):
    marginals, taxonomy = sample[0], sample[0].taxonomy
    scorer, rows = scorer_for(marginals, seed)
    scores = scorer.scores(rows, EVERYTHING)
    risks = (marginals.edge_weight * (1 - 2 * scores.toarray())) @ taxonomy.closure(
        np.arange(len(taxonomy))
    ).T
    chosen = SetDecoder(marginals).one_node(scores)
    likely = np.where(scores.toarray() > 0.5, risks, np.inf)
    assert_allclose(risks[range(6), chosen], likely.min(axis=1), atol=1e-6)
