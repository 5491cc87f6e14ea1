import numpy as np
from support.corpora import indices, marginals_of

from hierspark import Taxonomy
from hierspark.learners.base.node_rows import NodeRows, has_node_texts, with_node_rows


def texts_of(taxonomy, labels):
    rows = NodeRows.of(marginals_of(taxonomy, indices(taxonomy, labels)))
    return sorted(zip(taxonomy.ids[rows.nodes], rows.texts, strict=True))


def test_leaves_and_interior_labels_get_their_names_and_a_repeated_name_its_parents():
    edges = [("1", None), ("2", None), ("11", "1"), ("12", "1"), ("21", "2"), ("22", "2")]
    names = {"1": "Food", "2": "Toys", "11": "Tea", "12": "Other", "21": "Other"}
    assert texts_of(Taxonomy.from_edges(edges, names), ["1", "22"]) == [
        ("1", "Food"),
        ("11", "Tea"),
        ("12", "Food Other"),
        ("21", "Toys Other"),
    ]


def test_an_id_is_a_name_only_if_it_consists_of_words():
    taxonomy = Taxonomy.from_edges([(id_, None) for id_ in ("Home & Garden", "C15", "node3", "ab")])
    assert not has_node_texts(taxonomy)
    assert texts_of(taxonomy, ["C15"]) == [("Home & Garden", "Home & Garden")]


def test_synonyms_and_descriptions_are_rows_too(tmp_path):
    (tmp_path / "t.obo").write_text(
        "format-version: 1.2\n\n[Term]\nid: X:1\nname: illness\n\n"
        '[Term]\nid: X:2\nname: flu\ndef: "A viral infection." []\n'
        'synonym: "influenza" EXACT []\nis_a: X:1\n'
    )
    texts = [text for _, text in texts_of(Taxonomy.read(tmp_path / "t.obo"), ["X:2"])]
    assert texts == ["A viral infection.", "flu", "influenza"]


def test_node_rows_can_be_taken_out_of_the_counts_again():
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None), ("c", "a"), ("c", "b")])
    real = marginals_of(taxonomy, indices(taxonomy, ["a", "c"]))
    counts = np.array([0, 1, 0, 2])
    assert with_node_rows(real, counts).rows == 5
    assert with_node_rows(with_node_rows(real, counts), counts, -1).fingerprint == real.fingerprint
