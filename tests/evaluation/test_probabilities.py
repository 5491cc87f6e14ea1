import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.metrics import log_loss
from support import oracles
from support.corpora import MUSIC, MUSIC_LABELS, indices, marginals_of, samples

from hierspark import HiersparkWarning, InputError, Taxonomy, metrics
from hierspark.evaluation import probabilities
from hierspark.evaluation.probabilities import ProbabilitySums, by_level


def stored(rows, taxonomy):
    """A dictionary of scores for each row, with its zeros kept."""
    nodes = [taxonomy.index(node) for row in rows for node in row]
    values = [value for row in rows for value in row.values()]
    offsets = np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((values, nodes, offsets), (len(rows), len(taxonomy)), float)


def random_scores(taxonomy, n_rows, random, kind):
    if kind == "coherent":
        scores = random.dirichlet(np.ones(len(taxonomy)), n_rows)
        scores = scores @ taxonomy.closure(np.arange(len(taxonomy))).toarray()
    elif kind == "tied":
        scores = random.integers(0, 5, (n_rows, len(taxonomy))) / 4
    else:
        scores = random.random((n_rows, len(taxonomy)))
    scores[:, 0] = 1
    return scores


@given(
    st.sampled_from([1, 3]).flatmap(lambda parents: samples(most_parents=parents)),
    st.booleans(),
    st.sampled_from(["coherent", "tied", "independent"]),
    st.integers(0, 999),
)
def test_every_level_equals_the_definition(sample, has_sets, kind, seed):
    (taxonomy, labels), random = sample, np.random.default_rng(seed)
    sets = [[label, *random.integers(len(taxonomy), size=int(has_sets))] for label in labels]
    scores = random_scores(taxonomy, len(sets), random, kind)
    weights = np.append(1, random.integers(0, 4, len(sets) - 1))
    closed = [oracles.closed(taxonomy, *labels) for labels in sets]
    depths = [[taxonomy.depth[node] for node in nodes] for nodes in closed]
    single_path = taxonomy.is_tree and all(len(set(row)) == len(row) for row in depths)

    matrix = stored([dict(zip(taxonomy.ids, row, strict=True)) for row in scores], taxonomy)
    actual = by_level(matrix, taxonomy.close(sets), marginals_of(taxonomy, labels), weights)
    assert [row["level"] for row in actual] == list(range(1, taxonomy.depth.max() + 1))
    for row in actual:
        expected = oracles.level_metrics(taxonomy, scores, sets, weights, row["level"], single_path)
        assert (row["log_loss"], row["calibration_error"]) == pytest.approx(expected, abs=1e-7)
        assert row["rows"] == sum(row["level"] in depth for depth in depths)
        arguments = [taxonomy.ids[labels] for labels in sets], scores, taxonomy
        options = {"level": row["level"], "sample_weight": weights}
        on_arrays = [
            f(*arguments, **options) for f in (metrics.log_loss, metrics.calibration_error)
        ]
        assert on_arrays == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("label", "likelihoods"),
    [
        ("vivaldi", [0.2, 0.2 * 4 / 8, 0.2 * 1 / 8]),
        ("music", [0.2, 0.2 * 2 / 8, 0.2 * 2 / 8]),
        ("classical", [0.2, 0.2 * 4 / 8, 1e-7]),
    ],
)
def test_unreached_nodes_share_their_ancestor_by_rows(label, likelihoods):
    marginals = marginals_of(MUSIC, indices(MUSIC, [*MUSIC_LABELS, "music", "music"]))
    scores = stored([{"ALL": 1, "music": 0.2, "sport": 0.8}], MUSIC)
    levels = by_level(scores, MUSIC.close([[label]]), marginals, np.ones(1))
    assert [row["log_loss"] for row in levels] == pytest.approx(-np.log(likelihoods))
    assert [row["calibration_error"] for row in levels] == pytest.approx([0.8] * 3)


def test_an_unreached_node_of_a_dag_takes_its_deepest_reached_ancestor():
    edges = [("a", None), ("b", None), ("a1", "a"), ("a2", "a"), ("both", "a1"), ("both", "b")]
    dag = Taxonomy.from_edges(edges)
    marginals = marginals_of(dag, indices(dag, ["both", "a1", "a2", "b"]))
    scores = stored([{"ALL": 1, "a": 0.5, "b": 0.9, "a1": 0.4, "a2": 0.1}], dag)
    levels = by_level(scores, dag.close([["both"]]), marginals, np.ones(1))
    expected = -np.log([0.5 * 0.9, 0.4 * 0.9, 0.4 / 2])
    assert [row["log_loss"] for row in levels] == pytest.approx(expected)
    assert [row["calibration_error"] for row in levels] == pytest.approx([0.1, 0.6, 0])


def test_the_true_probabilities_are_calibrated_and_have_the_least_log_loss():
    random, closure = np.random.default_rng(0), MUSIC.closure(np.arange(len(MUSIC)))
    p = random.dirichlet(np.full(len(MUSIC), 0.5), 20_000)
    labels = (p.cumsum(axis=1) > random.random((len(p), 1))).argmax(axis=1)

    def measured(power):
        scores = p**power / (p**power).sum(axis=1, keepdims=True) @ closure
        arguments = closure[labels], marginals_of(MUSIC, labels), np.ones(len(p))
        return by_level(sparse.csr_matrix(scores), *arguments)

    for true, timid, bold in zip(*map(measured, (1, 0.5, 2)), strict=True):
        assert true["log_loss"] < min(timid["log_loss"], bold["log_loss"])
        assert true["calibration_error"] < 0.015 < 0.05 < bold["calibration_error"]


def test_whole_labels_equal_scikit_learn_however_the_rows_are_divided(monkeypatch):
    monkeypatch.setattr(probabilities, "_SCORES_AT_ONCE", 1)
    random = np.random.default_rng(0)
    p, labels = random.dirichlet(np.ones(len(MUSIC)), 40), random.integers(len(MUSIC), size=40)
    scores, weights = p @ MUSIC.closure(np.arange(len(MUSIC))), random.random(40)
    arguments = ["polka", *MUSIC.ids[labels]], [np.full(len(MUSIC), 9), *scores], MUSIC
    options = {"sample_weight": [1, *weights], "on_invalid": "skip"}
    with pytest.warns(HiersparkWarning, match="skipped"):
        actual = [f(*arguments, **options) for f in (metrics.log_loss, metrics.calibration_error)]
    expected = [
        log_loss(labels, p, sample_weight=weights, labels=range(len(MUSIC))),
        oracles.calibration_error(p.max(axis=1), p.argmax(axis=1) == labels, weights),
    ]
    assert actual == pytest.approx(expected)


def test_whole_sets_have_the_log_loss_of_all_levels_and_no_calibration_error():
    scores = random_scores(MUSIC, 2, np.random.default_rng(0), "independent")
    arguments = [["jazz", "sport"], ["ALL"]], scores, MUSIC
    levels = [metrics.log_loss(*arguments, level=level) for level in (1, 2, 3)]
    assert metrics.log_loss(*arguments) == pytest.approx(sum(levels))
    assert np.isnan(metrics.calibration_error(*arguments))


def test_levels_stop_at_20_but_whole_labels_do_not():
    chain = Taxonomy.from_edges([(f"n{k + 1}", f"n{k}") for k in range(25)])
    arguments = ["n25"], [0.9 ** np.arange(26)], chain
    assert metrics.log_loss(*arguments, level=20) == pytest.approx(-20 * np.log(0.9))
    assert metrics.log_loss(*arguments) == pytest.approx(-25 * np.log(0.9))


def test_the_interval_is_students_and_needs_probabilities():
    scores = random_scores(MUSIC, 8, np.random.default_rng(0), "coherent")
    labels = indices(MUSIC, MUSIC_LABELS)

    def estimates(scores):
        arguments = MUSIC.closure(labels), marginals_of(MUSIC, labels), np.ones(8), True
        return ProbabilitySums.of(sparse.csr_matrix(scores), *arguments).estimates(8)

    losses = -np.log(scores[range(8), labels])
    expected = losses.mean(), *stats.ttest_1samp(losses, 0).confidence_interval()
    assert estimates(scores)["log_loss"] == pytest.approx(expected)
    assert np.isnan(list(estimates(scores - 0.5).values())).all()


@pytest.mark.parametrize(
    ("score", "level", "message"),
    [
        (1.5, None, "outside 0 to 1"),
        (-np.inf, None, "outside 0 to 1"),
        (np.nan, None, "NaN"),
        (0.5, 0, "from 1 to 3"),
        (0.5, 4, "from 1 to 3"),
        (0.5, 1.5, "whole number"),
    ],
)
def test_bad_input(score, level, message):
    with pytest.raises(InputError, match=message):
        metrics.log_loss(["jazz"], [[score] * len(MUSIC)], MUSIC, level=level)
