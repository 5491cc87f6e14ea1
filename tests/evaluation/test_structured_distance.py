from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import oracles
from support.corpora import MUSIC

from hierspark import InputError, Taxonomy
from hierspark.metrics import all_metrics, structured_distance

pytestmark = pytest.mark.filterwarnings("ignore:.*scored as the root")

DAG = Taxonomy.from_edges([("a", None), ("b", None), ("c", "a"), ("c", "b")])


def random_taxonomy(random, most_parents):
    """Bushy, so that sets have many most specific labels."""
    edges = [
        (f"n{node}", f"n{random.randrange(min(node, 5))}")
        for node in range(1, 14)
        for _ in range(most_parents)
    ]
    return Taxonomy.from_edges(set(edges))


def level_distance(taxonomy, training):
    closed = [oracles.closed(taxonomy, *labels) for labels in training]
    means = [np.mean([sum(v in s for s in closed) for v in level]) for level in taxonomy.levels]

    def climb(node, ancestor):
        return sum(means[taxonomy.depth[ancestor] + 1 : taxonomy.depth[node] + 1]) / means[1]

    def distance(u, v):
        common = oracles.common_ancestor(taxonomy, u, v)
        return (climb(u, common) + climb(v, common)) / (1 if common in (u, v) else 2)

    return distance


def brute_force(taxonomy, truth, predictions, distance, dummy):
    nodes = range(len(taxonomy))
    cost = np.array([[distance(u, v) for v in nodes] for u in nodes])
    if dummy == "farthest":
        cost[0, 1:] = cost[1:, 0] = cost.max()

    def specific(labels):
        above = {v for u in labels for v in oracles.closed(taxonomy, u) if v != u}
        return list(set(labels) - above - {0})

    def matched(first, second):
        size = max(len(first), len(second), 1)
        first, second = (labels + [0] * (size - len(labels)) for labels in (first, second))
        return cost[first, np.array(list(permutations(second)))].mean(axis=1).min()

    return [matched(specific(y), specific(u)) for y, u in zip(truth, predictions, strict=True)]


@given(
    st.randoms(use_true_random=True),
    st.sampled_from([1, 3, 8]),
    st.sampled_from(["root", "farthest"]),
    st.sampled_from(["own", "frozen", "listed"]),
    st.sampled_from(["node", "leaf"]),
)
def test_it_equals_brute_force(tmp_path_factory, random, max_size, dummy, source, interior):
    taxonomy = random_taxonomy(random, 2 if source == "listed" else 1)
    nodes = range(len(taxonomy))
    truth, training, predictions = (
        [random.sample(nodes, random.randint(min_size, max_size)) for _ in range(10)]
        for min_size in (1, 1, 0)
    )

    def ids(sets):
        return [taxonomy.ids[labels] for labels in sets]

    options = {"dummy": dummy, "interior_labels": interior, "sample_weight": range(10)}
    if source == "listed":
        listed = {pair: random.random() for pair in random.sample([*combinations(nodes, 2)], 60)}
        lines = [f"{taxonomy.ids[v]},{taxonomy.ids[u]},{d}" for (u, v), d in listed.items()]
        options["node_distances"] = file = tmp_path_factory.mktemp("listed") / "distances.csv"
        file.write_text("\n".join(["first,second,distance", *lines]))

        def distance(u, v):
            return (u != v) * listed.get((min(u, v), max(u, v)), max(listed.values()))
    else:
        distance = level_distance(taxonomy, truth if source == "own" else training)
        options["marginals"] = None if source == "own" else ids(training)

    expected = np.average(
        brute_force(taxonomy, truth, predictions, distance, dummy), weights=range(10)
    )
    actual = structured_distance(ids(truth), ids(predictions), taxonomy, **options)
    assert actual == pytest.approx(expected)


def test_a_dag_needs_distances():
    assert np.isnan(all_metrics(["c"], ["a"], DAG).value["structured_distance"])
    with pytest.raises(InputError, match=r"no levels.*needs `node_distances`"):
        structured_distance(["c"], ["a"], DAG)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "not a file"),
        ("a,b,c\njazz,sport,1", "needs the header"),
        ("first,second,distance\njaz,sport,1", "line 2.*nodes of the taxonomy"),
        ("first,second,distance\njazz,sport,far", "a number"),
        ("first,second,distance\njazz,sport,-1", "at least 0"),
        ("first,second,distance\njazz,jazz,1", "itself"),
        ("first,second,distance\njazz,sport,1\nsport,jazz,2", "line 3.*another distance"),
    ],
)
def test_bad_distances(tmp_path, text, message):
    if text:
        (tmp_path / "d.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        structured_distance(["jazz"], ["jazz"], MUSIC, node_distances=tmp_path / "d.csv")
