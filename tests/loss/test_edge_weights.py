import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import oracles
from support.corpora import MUSIC, MUSIC_EDGES, MUSIC_LABELS, indices, marginals_of, samples

from hierspark import Taxonomy
from hierspark.labels.interior import Relabelling
from hierspark.labels.marginals import harmonic
from hierspark.loss.edge_weights import COST_TERMS, EdgeWeights
from hierspark.loss.exact_costs import ExactCosts
from hierspark.storage.nodes import Nodes

KINDS = st.sampled_from(list(COST_TERMS))
COLUMNS = ["ALL", "music", "jazz", "classical", "vivaldi", "other", "sport"]
WORKED = [
    ("jazz", "calibrated", [223 / 140, 77 / 60, 0, 89 / 60, 77 / 30, 26 / 15, 94 / 35]),
    ("other", "calibrated", [153 / 140, 47 / 60, 47 / 30, 1 / 3, 7 / 6, 0, 153 / 70]),
    ("vivaldi", "calibrated", [363 / 140, 137 / 60, 46 / 15, 11 / 6, 0, 11 / 6, 129 / 35]),
    ("jazz", "augmented", [0, -13 / 42, -223 / 140, -23 / 210, 409 / 420, 59 / 420, 153 / 140]),
    ("jazz", "figure2", [0, 0, 0, 1 / 5, 77 / 60, 9 / 20, 153 / 140]),
]


def exact(taxonomy, labels, kind="calibrated", leave_one_out=True):
    return ExactCosts(
        EdgeWeights.of(marginals_of(taxonomy, labels), leave_one_out=leave_one_out), kind
    )


@pytest.mark.parametrize(("truth", "kind", "expected"), WORKED)
def test_worked_values(truth, kind, expected):
    labels, row, columns = (
        indices(MUSIC, MUSIC_LABELS),
        MUSIC_LABELS.index(truth),
        indices(MUSIC, COLUMNS),
    )
    assert_allclose(exact(MUSIC, labels, kind).dense(labels)[row, columns], expected, atol=1e-6)
    assert_allclose(oracles.mean_costs(MUSIC, labels, row, kind)[columns], expected, atol=1e-12)


@given(samples(most_rows=5, most_nodes=7), KINDS)
def test_closed_form_is_the_mean_of_figure_2_over_all_permutations(sample, kind):
    taxonomy, labels = sample
    expected = [oracles.mean_costs(taxonomy, labels, row, kind) for row in range(len(labels))]
    assert_allclose(exact(taxonomy, labels, kind).dense(labels), expected, atol=1e-6)


@given(samples(most_parents=3, most_rows=6), st.booleans())
def test_loss_is_the_weight_of_the_nodes_in_exactly_one_set(sample, leave_one_out):
    taxonomy, labels = sample
    costs, sets = (
        exact(taxonomy, labels, leave_one_out=leave_one_out),
        [oracles.closed(taxonomy, y) for y in labels],
    )
    nodes = np.arange(len(taxonomy))
    differing = [sets[0] ^ oracles.closed(taxonomy, u) for u in nodes]
    expected = [oracles.edge_sum(taxonomy, each, sets[leave_one_out:]) for each in differing]
    assert_allclose(costs.dense(labels)[0], expected, atol=1e-6)
    assert_allclose(
        costs.weights.compare_nodes(0 * nodes + labels[0], nodes).cost(), expected, atol=1e-12
    )


@given(samples(most_parents=2), KINDS)
def test_path_layout_holds_the_path_and_its_children(sample, kind):
    taxonomy, labels = sample
    costs = exact(taxonomy, labels, kind)
    for label, row, dense in zip(labels, costs.path(labels), costs.dense(labels), strict=True):
        path = oracles.closed(taxonomy, label)
        cells = [u for u in range(len(taxonomy)) if set(taxonomy.parents(u)) <= path]
        assert row.indices.tolist() == cells
        assert_allclose(row.data, dense[cells], atol=1e-6)


@given(samples())
def test_loss_is_zero_at_the_truth_and_never_grows_on_the_way_there(sample):
    taxonomy, labels = sample
    for label, costs in zip(labels, exact(taxonomy, labels).dense(labels), strict=True):
        assert costs[label] == 0
        on_path = np.isin(np.arange(len(taxonomy)), taxonomy.ancestors(label))
        step_down = costs - costs[taxonomy.parent]
        assert (step_down[on_path] <= 0).all()
        assert (step_down[~on_path] >= 0).all()


def test_inserting_a_node_that_keeps_the_masses_changes_nothing():
    """Figure 1 of the paper: grouping two genres under a new node is an arbitrary choice."""
    flat = Taxonomy.from_edges([*MUSIC_EDGES, ("punk", "music"), ("metal", "music")])
    deep = Taxonomy.from_edges(
        [*MUSIC_EDGES, ("rock", "music"), ("punk", "rock"), ("metal", "rock")]
    )
    names = [*MUSIC_LABELS, "punk", "punk", "metal"]
    before, after = (
        exact(taxonomy, indices(taxonomy, names)).dense(indices(taxonomy, names))[
            :, indices(taxonomy, flat.ids)
        ]
        for taxonomy in (flat, deep)
    )
    # Only a confusion inside the new node has a new common ancestor.
    inside = np.outer(np.isin(names, ["punk", "metal"]), np.isin(flat.ids, ["punk", "metal"]))
    assert_allclose(before[~inside], after[~inside], atol=1e-6)


def test_harmonic_numbers_extend_to_fractions():
    assert_allclose(harmonic([0, 1, 4, 0.5]), [0, 1, 25 / 12, 2 - 2 * np.log(2)], atol=1e-14)


def test_smoothing_makes_no_mistake_free():
    marginals = marginals_of(MUSIC, indices(MUSIC, ["jazz"] * 3))
    assert marginals.edge_weight[MUSIC.index("jazz")] == 0
    assert (marginals.smoothed(0.5).edge_weight[1:] > 0).all()
    assert marginals.smoothed(0.5).rows == 5


@given(samples(most_parents=2), st.booleans())
def test_nodes_table_round_trips_with_added_leaves(sample, to_leaves):
    taxonomy, labels = sample
    given = marginals_of(taxonomy, labels)
    nodes = Nodes(given, Relabelling.to_leaves(taxonomy, to_leaves & (given.direct_count > 0)), 0.5)
    moved = nodes.marginals
    assert not to_leaves or moved.direct_count[~moved.taxonomy.is_leaf].sum() == 0
    again = Nodes.from_table(nodes.table())
    assert again.given.fingerprint == given.fingerprint
    assert again.table().equals(nodes.table())
