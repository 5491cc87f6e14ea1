import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import oracles, penalties
from support.corpora import MUSIC, MUSIC_LABELS, indices, marginals_of, samples

from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.labels.interior import Relabelling
from hierspark.loss.edge_weights import COST_TERMS, EdgeWeights
from hierspark.loss.exact_costs import ExactCosts
from hierspark.loss.penalties import Penalties
from hierspark.loss.permutations import Permutations
from hierspark.loss.scan import CompiledScan, NumpyScan

KINDS = st.sampled_from(list(COST_TERMS))
CLEAN = "node,missed,wrong_cost\nclassical,2.5,\nsport,,1500\n"


def cost(taxonomy, table, kind, label, node, weight_of):
    truth, predicted = oracles.closed(taxonomy, label), oracles.closed(taxonomy, node)

    def total(side, nodes):
        return sum(penalties.price(taxonomy, table, side, v, weight_of(v)) for v in nodes)

    of_shared, of_missed = COST_TERMS[kind]
    shared, missed = total("missed", truth & predicted), total("missed", truth - predicted)
    return total("wrong", predicted - truth) + of_shared * shared + of_missed * missed


@given(samples(most_parents=2), KINDS, st.data())
def test_the_closed_form_prices_each_edge(sample, kind, data):
    taxonomy, labels = sample
    table = data.draw(penalties.tables(taxonomy))
    weights = EdgeWeights.of(marginals_of(taxonomy, labels), leave_one_out=True)
    exact = ExactCosts(weights.priced(penalties.read(table, taxonomy)), kind)
    others = [oracles.closed(taxonomy, label) for label in labels[1:]]

    def weight_of(node):
        return float(oracles.edge_weight(taxonomy, node, others))

    expected = [cost(taxonomy, table, kind, labels[0], u, weight_of) for u in range(len(taxonomy))]
    assert_allclose(exact.dense(labels[:1])[0], expected, rtol=1e-5, atol=1e-5)
    path = exact.path(labels[:1])
    assert_allclose(path.data, np.take(expected, path.indices), rtol=1e-5, atol=1e-5)


@given(samples(), KINDS, st.integers(0, 99), st.data())
def test_a_scan_prices_its_own_estimate_of_each_edge(sample, kind, seed, data):
    taxonomy, labels = sample
    table, rows = data.draw(penalties.tables(taxonomy)), len(labels)
    orders = Permutations.draw(marginals_of(taxonomy, labels), labels, 2, seed, 0)
    plain = CompiledScan(taxonomy, orders, "calibrated").dense(rows)
    edges = np.abs(plain - plain[:, taxonomy.parent]).astype(float)
    expected = np.array(
        [
            [cost(taxonomy, table, kind, y, u, edges[i].__getitem__) for u in range(len(taxonomy))]
            for i, y in enumerate(labels)
        ]
    )
    for scan_type in (CompiledScan, NumpyScan):
        arguments = taxonomy, orders, kind, penalties.read(table, taxonomy)
        dense, path = scan_type(*arguments).dense(rows), scan_type(*arguments).path(rows).tocoo()
        assert_allclose(dense, expected, rtol=1e-4, atol=1e-3)
        assert_array_equal(path.data, dense[path.row, path.col])
        assert kind != "calibrated" or (dense.min(), dense[range(rows), labels].max()) == (0, 0)


@pytest.mark.parametrize("scan_type", [CompiledScan, NumpyScan])
def test_a_large_sum_does_not_round_off_the_costs_within_its_subtree(scan_type):
    labels = indices(MUSIC, MUSIC_LABELS)
    orders = Permutations.draw(marginals_of(MUSIC, labels), labels, 2, 0, 0)
    large = penalties.read(pd.DataFrame({"node": ["music"], "missed_cost": [1e9]}), MUSIC)
    plain, priced = (scan_type(MUSIC, orders, "calibrated", p).dense(8) for p in (None, large))
    inside = np.ix_(labels != MUSIC.index("sport"), MUSIC.subtree(MUSIC.index("music")))
    assert_allclose(priced[inside], plain[inside], atol=1e-5)


def test_an_added_leaf_inherits_the_factors_but_not_the_sums():
    table = pd.DataFrame({"node": ["classical"], "missed": [4], "missed_cost": [9]})
    relabelling = Relabelling.to_leaves(MUSIC, MUSIC.ids == "classical")
    moved = penalties.read(table, MUSIC).relabelled(relabelling)
    nodes = indices(relabelling.taxonomy, ["classical", "classical/*", "jazz"])
    assert (moved.factors[0, nodes].tolist(), moved.sums[0, nodes].tolist()) == (
        [4, 4, 1],
        [9, 0, 0],
    )


def read_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "p.csv").write_bytes(text.encode(encoding))
    return penalties.read(tmp_path / "p.csv", MUSIC)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffNode;Missed;Wrong cost;why\r\nsport;;1.500;x\r\nclassical;2,5;;y\r\n;;;\r\n",
        'Prices for 2027\n\nnode,missed,wrong_cost\nmusic > classical, 2.50 ,\nsport,-,"1,500.00"',
        "id\tmissed\twrong\twrong-cost\nclassical\t2.5\t\t0\nsport\t1\t1\t1\u00a0500 €\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_prices(tmp_path, text):
    assert read_text(tmp_path, text).fingerprint == read_text(tmp_path, CLEAN).fingerprint


def test_workbooks_tables_and_the_stored_form_give_the_same_prices(tmp_path):
    clean = read_text(tmp_path, CLEAN, "utf-16")
    book = openpyxl.Workbook()
    for row in (["node", "missed", "wrong_cost"], ["classical", 2.5], ["sport", None, 1500]):
        book.active.append(row)
    book.save(tmp_path / "p.xlsx")
    clean.table().to_pandas().to_parquet(tmp_path / "p.parquet")
    sources = tmp_path / "p.xlsx", tmp_path / "p.parquet", clean.table().to_pandas()
    others = [penalties.read(source, MUSIC) for source in sources]
    others.append(Penalties.from_table(clean.table(), MUSIC))
    assert {other.fingerprint for other in others} == {clean.fingerprint}
    assert read_text(tmp_path, CLEAN.replace("2.5", "2.6")).fingerprint != clean.fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,missed\njaz,2", "line 2: the node 'jaz' is not in the taxonomy. Did you mean 'jazz"),
        ("node,missed\n,2", "null or empty"),
        ("node,missed\njazz,2\nmusic > jazz,2", "line 3: .* duplicate of line 2"),
        ("node,missed\njazz,-1", "not negative"),
        ("node,wrong\njazz,inf", "must be finite"),
        ("node,wrong\njazz,NaN", "must be finite"),
        ("node,missed_cost\njazz,1e39", "at most 1e"),
        ("node,missed\njazz,10x", "not a number"),
        ('node,missed_cost\njazz,"1,500"', "two numbers. Write 1500 or 1.500"),
        ("node,missed\njazz,2,5", "3 cells under 2 headers"),
        ("node,mised,wrong\njazz,2,2", "Rename it to 'missed'"),
        ("node,missed,Missed\njazz,2,3", "twice"),
        ("node,factor\njazz,2", "node and any of missed"),
        ("jazz,2", "no header"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


def test_sums_at_the_root_get_a_warning():
    taxonomy = Taxonomy.from_edges([("a", "top"), ("b", "top")])
    with pytest.warns(HiersparkWarning, match="never paid"):
        read = penalties.read(pd.DataFrame({"node": ["top"], "missed_cost": [5]}), taxonomy)
    assert not read.sums.any()
