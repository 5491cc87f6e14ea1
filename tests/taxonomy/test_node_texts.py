"""Descriptions and synonyms: how they reach a taxonomy, and where they do not go."""

import copy
import pickle

import pytest

from hierspark import Taxonomy
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.reading import checked

EDGES = [("pear", "fruit"), ("fruit", None)]


@pytest.fixture
def described():
    parsed = ParsedEdges.from_pairs(EDGES, "edges")
    parsed.add_descriptions(["pear", "fruit", "stone"], [" Grows on trees. ", " ", "No node."])
    parsed.add_synonyms(["pear", "pear", "fruit"], ["Pyrus", "Pears", None])
    parsed.add_synonyms(["pear"], ["Pyrus"])
    return checked(parsed, "food").taxonomy


def test_a_node_keeps_its_distinct_texts_in_order(described):
    assert described.descriptions == {"pear": ("Grows on trees.",)}
    assert described.synonyms == {"pear": ("Pyrus", "Pears")}
    with pytest.raises(TypeError):
        described.synonyms["fruit"] = ("Fruits",)


def test_texts_are_neither_in_the_fingerprint_nor_sent_to_executors(described):
    plain = Taxonomy.from_edges(EDGES)
    assert (plain.descriptions, plain.synonyms) == ({}, {})
    assert described.fingerprint == plain.fingerprint
    assert b"Pyrus" not in pickle.dumps(described)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_keeps_the_texts(described, duplicate):
    assert duplicate(described).synonyms == {"pear": ("Pyrus", "Pears")}
