import pytest
from support.corpora import marginals_of

from hierspark import Taxonomy
from hierspark.report.taxonomy import audit


@pytest.mark.parametrize(("max_nodes", "ending"), [(2, ["b", "..."]), (3, ["b", "c"])])
def test_an_audit_shows_when_it_leaves_nodes_out(max_nodes, ending):
    taxonomy = Taxonomy.from_edges([(leaf, "top") for leaf in "abc"])
    marginals = marginals_of(taxonomy, [taxonomy.index(leaf) for leaf in "abc"] * 2)
    title, *lines = audit(marginals, max_nodes).split("\n\n")[-1].split("\n")
    assert title == "Nodes with under 5 rows: 3"
    assert [line.split()[0] for line in lines] == ["node", "a", *ending]
