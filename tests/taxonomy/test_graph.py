import pickle
import random

import pytest
from hypothesis import given
from support import oracles
from support.corpora import MUSIC, MUSIC_EDGES, taxonomies

from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.taxonomy.comparison import require_same


def test_index_is_preorder_with_siblings_sorted_by_id():
    assert MUSIC.ids.tolist() == ["ALL", "music", "classical", "other", "vivaldi", "jazz", "sport"]
    assert MUSIC.depth.tolist() == [0, 1, 2, 3, 3, 2, 1]
    assert MUSIC.path(MUSIC.index("other")) == "music > classical > other"


def test_fingerprint_covers_ids_and_edges_only():
    shuffled = random.Random(0).sample(MUSIC_EDGES * 2, 12)
    assert Taxonomy.from_edges(shuffled, {"jazz": "Jazz!"}).fingerprint == MUSIC.fingerprint
    moved = Taxonomy.from_edges([*MUSIC_EDGES[:-1], ("other", "music")])
    with pytest.raises(InputError, match="with other parents: 'other'"):
        require_same(MUSIC, moved, "The model")


def test_one_top_node_is_the_root():
    taxonomy = Taxonomy.from_edges([("top", "top"), (1.0, "top"), (2, "top")])
    assert (taxonomy.ids.tolist(), taxonomy.root_added) == (["top", "1", "2"], False)


def test_a_node_called_all_is_kept_apart_from_the_added_root():
    taxonomy = Taxonomy.from_edges([("ALL", None), ("root", None)])
    assert taxonomy.ids.tolist() == ["ALL_", "ALL", "root"]


def test_a_cycle_is_printed():
    with pytest.raises(InputError, match="'a' -> 'b' -> 'c' -> 'a'"):
        Taxonomy.from_edges([("top", None), ("a", "b"), ("b", "c"), ("c", "a"), ("d", "c")])


def test_an_undeclared_parent_becomes_a_top_node_with_a_warning():
    with pytest.warns(HiersparkWarning, match="'musik'"):
        taxonomy = Taxonomy.from_edges([("music", None), ("jazz", "musik")])
    assert taxonomy.depth[taxonomy.index("musik")] == 1


@pytest.mark.parametrize("edges", [[], [(None, "a")], [("", "a")]])
def test_nodes_need_ids(edges):
    with pytest.raises(InputError):
        Taxonomy.from_edges(edges)


def test_it_is_immutable_even_after_pickling():
    copy = pickle.loads(pickle.dumps(MUSIC))
    assert copy == MUSIC
    for array in (copy.ids, copy.depth, copy.parent, copy.subtree_end, copy.edges.indices):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_depth_needs_no_recursion():
    chain = Taxonomy.from_edges((k + 1, k) for k in range(3000))
    assert len(chain.ancestors(3000)) == 3001


@given(taxonomies(most_parents=3))
def test_ancestors_subtrees_and_depth(taxonomy):
    nodes = range(len(taxonomy))
    for node in nodes:
        assert taxonomy.ancestors(node).tolist() == sorted(oracles.closed(taxonomy, node))
        below = [other for other in nodes if node in oracles.closed(taxonomy, other)]
        assert taxonomy.subtree(node).tolist() == below
        assert below[0] == node
        assert taxonomy.depth[node] == 1 + max(taxonomy.depth[taxonomy.parents(node)], default=-1)


@given(taxonomies())
def test_lowest_common_ancestor(taxonomy):
    nodes = range(len(taxonomy))
    expected = [[oracles.common_ancestor(taxonomy, u, y) for y in nodes] for u in nodes]
    assert taxonomy.lowest_common_ancestor([[u] for u in nodes], nodes).tolist() == expected
