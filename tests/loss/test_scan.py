from collections import Counter
from itertools import permutations as orders_of

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from support import oracles
from support.corpora import MUSIC, MUSIC_EDGES, indices, marginals_of, samples

from hierspark import Taxonomy
from hierspark.loss import permutations
from hierspark.loss.edge_weights import COST_TERMS, EdgeWeights
from hierspark.loss.exact_costs import ExactCosts
from hierspark.loss.permutations import Permutations, block_count, first_positions
from hierspark.loss.scan import CompiledScan, NumpyScan

KINDS = st.sampled_from(list(COST_TERMS))


@given(samples(), KINDS, st.integers(1, 3), st.integers(0, 99))
def test_scan_is_figure_2_on_the_orders_that_are_drawn(sample, kind, rounds, seed):
    taxonomy, labels = sample
    block_orders, rows = (
        Permutations.draw(marginals_of(taxonomy, labels), labels, rounds, seed, 0),
        len(labels),
    )
    costs = CompiledScan(taxonomy, block_orders, kind).dense(rows)
    for row in range(rows):
        positions = (row - np.arange(rows)) % rows
        orders = [
            shuffled[positions[positions != own[row]]]
            for shuffled, own in zip(block_orders.shuffled, block_orders.position, strict=True)
        ]
        expected = [oracles.costs_of_order(taxonomy, labels[row], order, kind) for order in orders]
        assert_allclose(costs[row], np.mean(expected, axis=0), atol=1e-5)


@given(samples(most_rows=30), KINDS, st.integers(1, 30), st.integers(0, 99))
def test_both_scans_and_both_layouts_agree_to_the_bit(sample, kind, rows, seed):
    taxonomy, labels = sample
    block = labels[:rows]
    block_orders = Permutations.draw(marginals_of(taxonomy, labels), block, 3, seed, 1)
    whole = CompiledScan(taxonomy, block_orders, kind).dense(len(block))
    assert kind != "calibrated" or (whole.min(), whole[range(len(block)), block].max()) == (0, 0)
    for scan_type in (CompiledScan, NumpyScan):
        dense, path = (
            scan_type(taxonomy, block_orders, kind),
            scan_type(taxonomy, block_orders, kind),
        )
        for start in range(0, len(block), 4):
            expected = whole[start : start + 4]
            assert_array_equal(dense.dense(len(expected)), expected)
            entries = path.path(len(expected)).tocoo()
            assert_array_equal(entries.data, expected[entries.row, entries.col])


@pytest.mark.parametrize("blocks", [1, 5, 16])
def test_mean_over_seeds_is_the_closed_form(blocks):
    """With input sorted by label, a label with one row, one with none, and an interior one."""
    taxonomy = Taxonomy.from_edges([*MUSIC_EDGES, ("chess", "sport"), ("golf", "sport")])
    counts = {"jazz": 24, "other": 9, "classical": 3, "vivaldi": 1, "golf": 2}
    labels = indices(taxonomy, Counter(counts).elements())
    table, means = marginals_of(taxonomy, labels), []
    for seed in range(300):
        block_of = np.random.default_rng(seed).integers(blocks, size=len(labels))
        costs = np.empty((len(labels), len(taxonomy)))
        for block in np.unique(block_of):
            rows = block_of == block
            block_orders = Permutations.draw(table, labels[rows], 4, seed, block)
            costs[rows] = CompiledScan(taxonomy, block_orders, "calibrated").dense(rows.sum())
        means.append([costs[labels == label].mean(axis=0) for label in np.unique(labels)])
    expected = ExactCosts(EdgeWeights.of(table, leave_one_out=True), "calibrated").dense(
        np.unique(labels)
    )
    error = np.std(means, axis=0) / np.sqrt(len(means))
    assert error.max() < 0.07
    assert (np.abs(np.mean(means, axis=0) - expected) <= 4 * error + 1e-5).all()


def test_first_positions_are_those_of_a_real_shuffle():
    table = [0, 0, 1, 2, 2, 9]  # 9 is a label that nobody seeks
    exact = Counter(tuple(order.index(label) for label in range(3)) for order in orders_of(table))
    random = np.random.RandomState(0)
    drawn = Counter(tuple(first_positions(np.array([2, 1, 2]), 6, random)) for _ in range(7200))
    assert drawn.keys() <= exact.keys()
    assert chisquare([drawn[key] for key in exact], [10 * n for n in exact.values()]).pvalue > 1e-3


@pytest.mark.parametrize("other_rows", [0, 10**3, 10**7, 10**10])
def test_compiled_first_positions_are_numpys_to_the_last_draw(other_rows, monkeypatch):
    counts = np.random.default_rng(0).zipf(2, 50_000)

    def draw():
        random, rows = np.random.RandomState(1), counts.sum() + other_rows
        return [first_positions(counts, rows, random) for _ in range(2)]

    compiled = draw()
    monkeypatch.setattr(permutations, "has_numba", lambda: False)
    assert_array_equal(compiled, draw())


def test_the_fast_sort_is_stable_on_ties_and_neighbouring_floats():
    times = 1 + np.random.default_rng(0).integers(50, size=1000) * np.finfo(float).eps
    assert_array_equal(permutations._stable_sort(times)[0], np.argsort(times, kind="stable"))


def test_a_rare_label_outside_the_block_of_a_huge_table_is_unbiased():
    direct = np.zeros(len(MUSIC), np.int64)
    direct[indices(MUSIC, ["jazz", "sport"])] = 10**10, 10**3
    table = marginals_of(MUSIC, [0]).from_counts(MUSIC, direct)
    block_orders = Permutations.draw(table, indices(MUSIC, ["jazz"] * 10), 2000, 0, 0)
    cost = CompiledScan(MUSIC, block_orders, "calibrated").dense(1)[0, MUSIC.index("sport")]
    assert cost == pytest.approx(np.log(1e7), abs=0.1)


def test_blocks_depend_on_the_table_alone():
    assert [block_count(rows, 8) for rows in (1, 65536, 65537, 500_000)] == [1, 1, 2, 8]
    assert [block_count(2_000_000, 8, nodes) for nodes in (131_072, 500_000, 10**7)] == [32, 8, 8]


def test_every_64_bit_seed_has_a_stream_of_its_own():
    labels = indices(MUSIC, ["jazz", "sport"] * 20)
    table, seeds = marginals_of(MUSIC, labels), [0, 1, -1, 2**32, 2**32 - 1, 2**63 - 1, -(2**63)]
    orders = {Permutations.draw(table, labels, 1, seed, 0).position.tobytes() for seed in seeds}
    assert len(orders) == len(seeds)
