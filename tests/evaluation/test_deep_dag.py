"""A deep DAG is evaluated, priced and decoded in memory that is proportional to its depth."""

import tracemalloc

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from support.corpora import marginals_of

from hierspark import Taxonomy, metrics
from hierspark.compute import reduction
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.exact_costs import ExactCosts
from hierspark.model.set_decoding import SetDecoder


def ladder(depth):
    """Two nodes on each level, each a child of both nodes above it."""
    edges = [(f"{x}{k}", f"{y}{k - 1}") for k in range(1, depth) for x in "ab" for y in "ab"]
    return Taxonomy.from_edges([("a0", None), ("b0", None), *edges])


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_metrics_count_each_level_once_however_many_paths_pass_it():
    table = metrics.all_metrics(["a299", "a299"], ["b299", "a99"], ladder(300)).value
    assert table["h_recall"] == pytest.approx((598 + 199) / (2 * 599))
    assert table["h_precision"] == pytest.approx((598 + 199) / (599 + 199))
    assert table["tree_distance"] == (2 + 400) / 2
    assert table["accuracy_level_20"] == 1


def test_a_deep_taxonomy_is_evaluated_in_smaller_parts_with_the_same_result(monkeypatch):
    taxonomy = ladder(40)
    labels, predictions = np.random.default_rng(0).choice(taxonomy.ids[1:], (2, 300))
    whole = metrics.all_metrics(labels, predictions, taxonomy)
    monkeypatch.setattr(reduction, "_ROWS_IN_A_PART", 200)
    assert [reduction.rows_in_a_part(depth) for depth in (3, 20, 40)] == [200, 200, 100]
    assert_frame_equal(metrics.all_metrics(labels, predictions, taxonomy), whole)


def test_path_costs_and_decoding_hold_no_path_for_each_node_of_each_row():
    taxonomy = ladder(200)
    labels = np.arange(1, len(taxonomy), 4)
    marginals = marginals_of(taxonomy, labels)
    costs = ExactCosts(EdgeWeights.of(marginals, leave_one_out=True), "calibrated")
    scores = taxonomy.closure(labels).astype(np.float32)

    path = costs.path(labels).tocoo()
    np.testing.assert_allclose(path.data, costs.dense(labels)[path.row, path.col], atol=1e-6)
    assert SetDecoder(marginals).one_node(scores).tolist() == labels.tolist()
    assert peak_bytes(lambda: costs.path(labels)) < 500 * scores.nnz
    assert peak_bytes(lambda: SetDecoder(marginals).one_node(scores)) < 500 * scores.nnz
