"""A label may name a node of an RDF taxonomy by its IRI, its notation or its local name."""

import pickle

import numpy as np
import pytest
from support.rdf import EX, FOOD, meaning, turtle

from hierspark import HiersparkWarning, InputError, Taxonomy, metrics
from hierspark.labels.interior import Relabelling
from hierspark.labels.marginals import Marginals
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy.matching import LabelMatcher

TAXONOMY = turtle(
    FOOD
    + """
    other:bread skos:broader :food ; skos:prefLabel "Loaf"@en ; skos:notation "2" .
    :c2 skos:broader :food ; skos:prefLabel "Rice"@en ; skos:notation "2" .
    :Rice owl:deprecated true ; dct:isReplacedBy :pear ; skos:notation "007", "9" .
    :gone a skos:Concept ; owl:deprecated true .
    """
)
AMBIGUOUS = "ambiguous between 'other:bread', 'bread'"
MEANINGS = {
    EX + "pear": "pear",
    f"<{EX}pear>": "pear",
    f" <{EX}Pear> ": "pear",
    "pear": "pear",
    "01.10": "pear",
    "Food > Fruit > Pear": "pear",
    "C2": "c2",
    "7": "bread",  # a spreadsheet drops zeros
    "9": "pear",  # the notation of what it replaced
    "007": "bread",  # which has passed to a current node
    "Rice": "c2",  # as has this name
    "Bread": "bread",  # a unique name
    "bread": AMBIGUOUS,
    "BREAD": AMBIGUOUS,
    "2": "ambiguous between 'other:bread', 'c2'",
    "2.0": "ambiguous between 'other:bread', 'c2'",
    "gone": "obsolete, with no replacement",
    "<bread>": AMBIGUOUS,
    "1.1": "pear",
    "http://example.net/pear": "not in the taxonomy",
}


def ones(taxonomy):
    return Marginals(taxonomy, *np.ones((3, len(taxonomy)), int))


def stored(taxonomy):
    """The taxonomy as it comes back from a `nodes/` table that has added leaves."""
    relabelling = Relabelling.to_leaves(taxonomy, np.ones(len(taxonomy), bool))
    return Nodes.from_table(Nodes(ones(taxonomy), relabelling).table()).given.taxonomy


@pytest.mark.parametrize(
    "taxonomy",
    [TAXONOMY, pickle.loads(pickle.dumps(TAXONOMY)), stored(TAXONOMY)],
    ids=["read", "pickled", "stored"],
)
def test_what_each_label_means(taxonomy):
    assert {label: meaning(taxonomy, label) for label in MEANINGS} == MEANINGS


def test_only_a_changed_spelling_counts_as_corrected():
    matches = LabelMatcher(TAXONOMY).match([f"<{EX}pear>", "pear", "01.10", "C2", "7"])
    assert matches.corrected.tolist() == [False, False, False, True, True]


def test_other_taxonomies_are_stored_without_aliases():
    obo = Taxonomy.read(b"[Term]\nid: X:1\nalt_id: X:2\n")
    assert Nodes.plain(ones(obo)).table().column_names[-1] == "added"


@pytest.mark.parametrize(
    ("label", "nearest"),
    [
        ("https://example.org/k/pear", [EX + "pear"]),
        ("ex:pear", [EX + "pear"]),
        (EX + "fruits", ["fruit", "Fruit"]),
        (EX + "unlike", []),
        ("gone", []),
    ],
)
def test_suggestions_ignore_the_namespace(label, nearest):
    assert LabelMatcher(TAXONOMY).nearest(label) == nearest


def test_metrics_take_every_form():
    y_true = [EX + "pear", f"<{EX}fruit>", "007", "c2"]
    assert metrics.accuracy(y_true, ["01.10", "fruit", EX + "bread", "pear"], TAXONOMY) == 0.75
    with pytest.raises(InputError, match=r"'bread' in 1 row\(s\): ambiguous between .*k/bread'\n"):
        metrics.accuracy(["bread"], ["pear"], TAXONOMY)


def test_methods_take_every_form():
    assert TAXONOMY.parents("01.10").tolist() == TAXONOMY.parents(f"<{EX}pear>").tolist()
    with pytest.raises(InputError, match="'bread' is ambiguous between"):
        TAXONOMY.index("bread")


def test_a_short_id_never_hides_the_added_root():
    with pytest.warns(HiersparkWarning, match=f"give {EX}ALL by its IRI"):
        taxonomy = turtle(":ALL skos:broader :a . :AML skos:broader :b .")
    assert meaning(taxonomy, "ALL") == taxonomy.ids[0]
