"""JSON that lists its nodes and its edges apart."""

import json
from itertools import combinations

import pytest
from test_formats import TREE, edges, paths, read

from hierspark import HiersparkWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")

NAMES = dict(zip("56789", "rabxy", strict=True))
PAIRS = ["56", "57", "68", "69"]  # parent first
NODES = [{"id": int(node), "name": name} for node, name in NAMES.items()]
LINKS = [{"source": int(parent), "target": int(child)} for parent, child in PAIRS]
GRAPHS = {
    "networkx": {"directed": True, "graph": {}, "nodes": NODES, "links": LINKS},
    "upwards": {
        "nodes": NODES,
        "edges": [{"from": child, "to": parent} for parent, child in PAIRS],
    },
    "pairs": {"nodes": NODES, "edges": list(map(list, PAIRS))},
    "d3 by position": {
        "nodes": [{"name": name} for name in NAMES.values()],
        "links": [{end: node - 5 for end, node in link.items()} for link in LINKS],
    },
    "cytoscape": {
        "data": {"name": "ours"},
        "elements": {
            "nodes": [{"data": node, "position": {"x": 1}} for node in NODES],
            "edges": [{"data": link} for link in LINKS],
        },
    },
    "cytoscape's list": [{"data": element} for element in NODES + LINKS],
    "json graph format": {
        "graph": {"nodes": {node: {"label": name} for node, name in NAMES.items()}, "edges": LINKS}
    },
}


@pytest.mark.parametrize("kind", GRAPHS)
def test_the_direction_is_inferred_with_a_warning(kind):
    with pytest.warns(HiersparkWarning, match="which end is the parent"):
        assert paths(read(json.dumps(GRAPHS[kind]))) == TREE


def test_the_format_settles_the_direction():
    text = json.dumps({"nodes": NODES[:2], "links": LINKS[:1]})
    with pytest.raises(InputError, match="parent-child or child-parent"):
        read(text)
    assert edges(read(text, format="parent-child")) == {"5>6"}
    assert edges(read(text, format="child-parent")) == {"6>5"}


def test_relations_settle_the_direction_and_others_are_left_out():
    links = [
        {"source": 6, "target": 5, "relation": "is_a"},
        {"source": 5, "target": 7, "relation": "skos:narrower"},
        {"source": 6, "target": 7, "relation": "eats"},
    ]
    with pytest.warns(HiersparkWarning, match="1 edge.*'eats'"):
        assert edges(read(json.dumps({"nodes": NODES[:3], "edges": links}))) == {"5>6", "5>7"}


def test_a_network_is_no_taxonomy():
    links = [[first, second] for first, second in combinations(range(12), 2) if first < 4 < second]
    with pytest.raises(InputError, match=r"a network|which side"):
        read(json.dumps({"nodes": list(range(12)), "links": links}))


def test_obo_graphs():
    obo = "http://purl.obolibrary.org/obo/"
    texts = {"definition": {"val": "Of a cell."}, "synonyms": [{"pred": "x", "val": "kernel"}]}
    replaced = [{"pred": f"{obo}IAO_0100001", "val": "T:3"}]
    nodes = [
        {"id": f"{obo}T_1", "lbl": "cell", "type": "CLASS"},
        {"id": f"{obo}T_2", "lbl": "organelle", "type": "CLASS"},
        {"id": f"{obo}T_3", "lbl": "nucleus", "type": "CLASS", "meta": texts},
        {"id": f"{obo}T_4", "meta": {"deprecated": True, "basicPropertyValues": replaced}},
        {"id": f"{obo}BFO_0000050", "lbl": "part of", "type": "PROPERTY"},
    ]
    links = [(3, "is_a", 2), (2, f"{obo}BFO_0000050", 1), (1, f"{obo}RO_0002211", 3)]
    links = [{"sub": f"{obo}T_{a}", "pred": pred, "obj": f"{obo}T_{b}"} for a, pred, b in links]
    text = json.dumps({"graphs": [{"nodes": nodes, "edges": links}]})
    assert paths(read(text)) == "organelle/nucleus"
    taxonomy = read(text, part_of=True)
    assert taxonomy.path("T:4") == "cell > organelle > nucleus"
    assert taxonomy.descriptions == {f"{obo}T_3": ("Of a cell.",)}
    assert taxonomy.synonyms == {f"{obo}T_3": ("kernel",)}
