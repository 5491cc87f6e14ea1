"""The methods of `Taxonomy` return ids for a string, and indices for an integer."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from support.corpora import taxonomies

from hierspark import HiersparkWarning, InputError, Taxonomy

# The indices are 0 to 5, in this order. The ids "1" and "2" are also the indices of other nodes.
SHOP = Taxonomy.from_edges(
    [("2", None), ("007", "2"), ("1", "2"), ("71010000", None), ("9", "71010000")],
    {"2": "Men", "007": "Hats", "1": "Shoes", "71010000": "Women", "9": "Shoes"},
)
METHODS = {
    "parents": SHOP.parents,
    "children": SHOP.children,
    "ancestors": SHOP.ancestors,
    "subtree": SHOP.subtree,
    "path": SHOP.path,
    "closure": lambda node: SHOP.closure([0, node]),
    "close": lambda node: SHOP.close([[0, node]]),
    "lowest_common_ancestor": lambda node: SHOP.lowest_common_ancestor(node, 1),
    "lowest_common_ancestors": lambda node: SHOP.lowest_common_ancestor(1, np.array([node])),
}


def ids_by_row(matrix):
    return [SHOP.ids[row.indices].tolist() for row in matrix]


def test_a_string_is_an_id_and_an_integer_is_an_index():
    assert SHOP.children("71010000").tolist() == ["9"]
    assert (SHOP.ancestors("2").tolist(), SHOP.ancestors(2).tolist()) == (["ALL", "2"], [0, 1, 2])
    assert (SHOP.parents("1").tolist(), SHOP.parents(1).tolist()) == (["2"], [0])
    assert (SHOP.subtree("2").tolist(), SHOP.subtree(2).tolist()) == (["2", "007", "1"], [2])
    assert (SHOP.path("1"), SHOP.path(1)) == ("Men > Shoes", "Men")
    assert SHOP.lowest_common_ancestor("007", "1") == "2"
    assert SHOP.lowest_common_ancestor(2, 3) == 1


@given(taxonomies(most_parents=3))
def test_ids_give_the_same_nodes_as_indices(taxonomy):
    for index, node_id in enumerate(taxonomy.ids):
        assert taxonomy.path(node_id) == taxonomy.path(index)
        for method in (taxonomy.parents, taxonomy.children, taxonomy.ancestors, taxonomy.subtree):
            assert method(node_id).tolist() == taxonomy.ids[method(index)].tolist()
    assert (taxonomy.closure(taxonomy.ids) != taxonomy.closure(range(len(taxonomy)))).nnz == 0


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pa.array])
def test_arrays_of_ids(container):
    nodes = container(["1", "9"])
    assert ids_by_row(SHOP.closure(nodes)) == [["ALL", "2", "1"], ["ALL", "71010000", "9"]]
    assert SHOP.lowest_common_ancestor(nodes, "007").tolist() == ["2", "ALL"]
    assert SHOP.lowest_common_ancestor(nodes, 2).tolist() == ["2", "ALL"]


def test_a_list_may_mix_ids_and_indices():
    assert ids_by_row(SHOP.closure(["2", 2])) == [["ALL", "2"], ["ALL", "2", "007"]]
    assert ids_by_row(SHOP.close([["1", 2, "1"], []])) == [["ALL", "2", "007", "1"], []]
    assert SHOP.closure([]).shape == (0, 6)


def test_names_paths_and_aliases_are_matched_as_labels_are():
    assert SHOP.children("Men").tolist() == ["007", "1"]
    assert SHOP.index("Women > Shoes") == 5
    with pytest.warns(HiersparkWarning, match="'7' matches no node exactly, and was read as '007'"):
        assert SHOP.path("7") == "Men > Hats"
    ontology = Taxonomy.read(b"[Term]\nid: a\nalt_id: old\n[Term]\nid: b\nis_a: a\n")
    assert ontology.children("old").tolist() == ["b"]


def test_a_negative_index_counts_from_the_end():
    assert SHOP.parents(-1).tolist() == [4]
    assert SHOP.ancestors(-1).tolist() == [0, 4, 5]
    assert SHOP.path(-1) == "Women > Shoes"
    assert SHOP.lowest_common_ancestor([-1], [4]).tolist() == [4]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Hatz", "no node 'Hatz'. Did you mean 'Hats'"),
        ("5", "no node '5'"),
        ("Shoes", "ambiguous between 'Men > Shoes', 'Women > Shoes'"),
        (6, "index 6 is out of range: the taxonomy has 6 nodes"),
        (-7, "index -7 is out of range"),
        (2**32, "out of range"),
        (71010000, "out of range.*pass the string '71010000'"),
        (7, "out of range.*pass the string '007'"),
        (1.5, "string id or an index"),
        (None, "string id or an index"),
    ],
)
def test_a_bad_node_is_refused(method, node, message):
    with pytest.raises(InputError, match=message):
        METHODS[method](node)


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        (SHOP.index, 71010000, "Pass an id as a string"),
        (SHOP.ancestors, ["1", "2"], "Expected one node"),
        (SHOP.closure, [["1", "2"]], r"use close\(\)"),
        (SHOP.closure, [["1", "2"], ["9"]], "Expected one node"),
        (SHOP.close, ["1", "2"], r"use closure\(\)"),
        (SHOP.close, 1, r"use closure\(\)"),
    ],
)
def test_an_argument_of_the_wrong_shape_is_refused(method, argument, message):
    with pytest.raises(InputError, match=message):
        method(argument)
