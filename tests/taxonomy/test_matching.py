import pytest

from hierspark import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher

TAXONOMY = Taxonomy.from_edges(
    [("m", None), ("w", None), ("001", "m"), ("002", "w"), ("03", "w"), ("3", "m"), ("Men", "w")],
    {"m": "Men", "w": "Women", "001": "Shoes", "002": "Shoes", "03": "Café", "Men": "Unisex"},
)


@pytest.mark.parametrize(
    ("label", "node", "corrected"),
    [
        ("001", "001", False),
        ("Men", "Men", False),  # an exact id wins over a name
        ("Women > Shoes", "002", False),
        ("Café", "03", False),
        (" CAFE\u0301 ", "03", True),
        ("1", "001", True),
        ("2.0", "002", True),
    ],
)
def test_a_label_is_an_id_a_path_or_a_unique_name(label, node, corrected):
    matches = LabelMatcher(TAXONOMY).match([label])
    assert (TAXONOMY.ids[matches.nodes[0]], matches.corrected[0]) == (node, corrected)


@pytest.mark.parametrize(
    ("label", "reason"),
    [
        ("Shoes", "ambiguous between 'Men > Shoes', 'Women > Shoes'"),
        ("003", "ambiguous"),
        (None, "null or empty"),
        (" ", "null or empty"),
        ("nan", "not in the taxonomy"),
    ],
)
def test_other_labels_have_a_reason(label, reason):
    matcher = LabelMatcher(TAXONOMY)
    assert matcher.match([label]).nodes[0] == NO_NODE
    assert matcher.reason(label).startswith(reason)


def test_brackets_and_lost_zeros_are_forgiven_where_one_node_fits():
    ids = ["pear", "<b>", "b", "06.1", "06.10", "10.30", "10.4"]
    matcher = LabelMatcher(Taxonomy.from_edges([(node, "all") for node in ids]))
    expected = {"<pear>": "pear", "[pear]": "pear", "<b>": "<b>", "10.3": "10.30"}
    expected |= {"6.1": None, "10.40": None}
    nodes = matcher.match(list(expected)).nodes
    assert [matcher.taxonomy.ids[n] if n >= 0 else None for n in nodes] == list(expected.values())
    assert matcher.reason("6.1").startswith("ambiguous between")


def test_the_missing_value_of_pandas_is_no_label_in_brackets():
    assert LabelMatcher(Taxonomy.from_edges([("NA", "world")])).match(["<NA>"]).nodes[0] == NO_NODE
