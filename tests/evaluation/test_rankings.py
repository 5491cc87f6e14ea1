"""Rankings and invented categories, from grouped counts in memory."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from support.corpora import MUSIC, indices, marginals_of

from hierspark import HiersparkWarning, InputError
from hierspark.compute.reduction import in_parts
from hierspark.evaluation import estimates, explanations, reliability, unknown_predictions
from hierspark.evaluation.assess import assess
from hierspark.evaluation.gates import check_names
from hierspark.metrics import accuracy
from hierspark.options.evaluation import EvaluateOptions
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.choice(MUSIC.ids[1:], 200).tolist()
WEIGHTS, SLICES = RANDOM.random(200) + 0.1, RANDOM.choice(["a", "b"], 200)
LONG, SHORT = (
    [RANDOM.choice([*MUSIC.ids, "polka", "ska", ""], RANDOM.integers(n)).tolist() for _ in LABELS]
    for n in (5, 3)
)
MARGINALS = marginals_of(MUSIC, indices(MUSIC, LABELS))


def assessed(*classifiers, labels=LABELS, ranked=True, part_rows=1000, reference=None, **options):
    columns = {"label": labels, "slice_0": SLICES, "rows": [1] * len(labels), "weight": WEIGHTS}
    for j, lists in enumerate(classifiers):
        joined = [MEMBER_SEPARATOR.join(entries) if entries else None for entries in lists]
        columns[f"prediction_{j}"] = pa.array(joined, pa.string())
        if ranked:
            columns[f"ranking_{j}"] = columns[f"prediction_{j}"]
            columns[f"prediction_{j}"] = pa.array([(e or [None])[0] for e in lists], pa.string())
    table = pa.table({**columns, "squared_weight": WEIGHTS**2})
    chosen = EvaluateOptions.of({"slice_col": "region", "ranked": ranked} | options)
    names = ["first", "second"][: len(classifiers)]
    return assess(in_parts(table, part_rows), names, MUSIC, reference, chosen)


def closed(node):
    return set(MUSIC.ancestors(node).tolist())


def loss(label, node):
    return sum(MARGINALS.edge_weight[MUSIC.index(v)] for v in closed(label) ^ closed(node))


def scored_entries(ranking, k):
    first = ranking[0] if ranking and ranking[0] in MUSIC else MUSIC.ids[0]
    return [first, *(node for node in ranking[1:k] if node in MUSIC)]


def best_entries(rankings, k):
    return [
        [min(scored_entries(ranking, k), key=lambda node: loss(label, node))]
        for label, ranking in zip(LABELS, rankings, strict=True)
    ]


def cautions(assessment):
    return " ".join(reliability.list_cautions(assessment, estimates.metrics_table(assessment)))


@pytest.mark.parametrize("part_rows", [1000, 1])
@pytest.mark.parametrize("k", [1, 2, 4])
def test_the_top_k_score_the_best_entry(k, part_rows):
    ranked = assessed(LONG, SHORT, part_rows=part_rows)
    value = estimates.metrics_table(ranked).set_index(["classifier", "metric"]).value
    for name, rankings in (("first", LONG), ("second", SHORT)):
        hits = [
            y in scored_entries(entries, k) for y, entries in zip(LABELS, rankings, strict=True)
        ]
        assert value[name, f"top_{k}_accuracy"] == pytest.approx(np.average(hits, weights=WEIGHTS))
    assert ("first", "top_5_risk") not in value

    # The intervals, slices and comparisons are those of a classifier that chose the best entry.
    best = assessed(best_entries(LONG, k), best_entries(SHORT, k), ranked=False)
    for table in (estimates.metrics_table, estimates.slices_table, estimates.comparisons_table):
        if k > 1 or table is not estimates.comparisons_table:
            actual, expected = (
                rows[rows.pop("metric") == name].reset_index(drop=True)
                for rows, name in (
                    (table(ranked), f"top_{k}_risk"),
                    (table(best), "calibrated_risk"),
                )
            )
            assert len(actual)
            assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    "options", [{}, {"interior_labels": "leaf"}, {"reference": Nodes.plain(MARGINALS)}]
)
def test_all_else_scores_the_first_entry(options):
    ranked = assessed(LONG, SHORT, **options)
    firsts = assessed(*([e[:1] for e in lists] for lists in (LONG, SHORT)), ranked=False, **options)
    for table in (
        estimates.metrics_table,
        estimates.comparisons_table,
        explanations.confusions_table,
        explanations.changes_table,
    ):
        actual = table(ranked)
        if "metric" in actual:
            actual = actual[~actual.metric.str.startswith("top_")].reset_index(drop=True)
        assert_frame_equal(actual, table(firsts))


def test_a_gate_keeps_its_metric_when_the_rankings_are_shorter():
    table = estimates.metrics_table(assessed(SHORT, gate="top_3_accuracy>=0.1"))
    value = table[table.classifier == "first"].set_index("metric").value
    assert value.top_3_accuracy == value.top_2_accuracy > value.accuracy
    with pytest.raises(InputError, match="Add --ranked"):
        check_names(EvaluateOptions.of({"gate": "top_3_accuracy>=0.1"}), ["first"], ["accuracy"])
    with pytest.raises(InputError, match="needs --marginals"):
        EvaluateOptions.of({"gate": "top_3_risk<=1", "ranked": True})


def test_arrays_that_seem_misread_draw_a_caution():
    lists, paths = [["jazz", "sport"]] * 200, [["music", "jazz"]] * 200
    sets = [f"jazz{MEMBER_SEPARATOR}sport", *LABELS[1:]]
    assert "add --ranked" in cautions(assessed(lists, ranked=False))
    assert "--ranked" not in cautions(assessed(paths, ranked=False))
    assert "--ranked" not in cautions(assessed(lists, labels=sets, ranked=False))
    assert "--ranked" not in cautions(assessed(lists))
    assert "drop --ranked" in cautions(assessed(lists, labels=sets))
    assert "--label-separator" in cautions(assessed([["jazz;sport"]] * 200))
    with pytest.warns(HiersparkWarning, match="If they are rankings"):
        accuracy(LABELS, lists, MUSIC)


@pytest.mark.parametrize("part_rows", [1000, 1])
@pytest.mark.parametrize("ranked", [True, False])
def test_invented_categories_count_each_row_once(ranked, part_rows):
    valid = [[label] for label in LABELS]
    table = explanations.unknown_predictions_table(
        assessed(LONG, valid, ranked=ranked, part_rows=part_rows)
    )
    counts = Counter(entry for entries in LONG for entry in {"polka", "ska"} & set(entries))
    expected = [("first", *count, "not in the taxonomy") for count in counts.most_common()]
    assert_frame_equal(table, pd.DataFrame(expected, columns=table.columns))


def test_invented_categories_are_bounded(monkeypatch):
    monkeypatch.setattr(unknown_predictions, "_MAX_COUNTED", 5)
    answers = [["é" * 999 if row % 2 else f"made up {row}"] for row in range(200)]
    table = explanations.unknown_predictions_table(assessed(answers, ranked=False, part_rows=1))
    assert (len(table), table.prediction[0], table.rows[0]) == (5, "é" * 200, 100)
