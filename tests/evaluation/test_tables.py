"""The tables of an assessment, from grouped counts in memory."""

from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from support import oracles
from support.corpora import MUSIC, indices, marginals_of

from hierspark import InputError, Taxonomy
from hierspark.compute.reduction import in_one_piece, merge
from hierspark.evaluation import estimates, explanations, reliability
from hierspark.evaluation.assess import assess
from hierspark.evaluation.gates import check_names, gates_table
from hierspark.metrics import all_metrics
from hierspark.options.evaluation import EvaluateOptions
from hierspark.storage.nodes import Nodes

pytestmark = pytest.mark.filterwarnings("ignore:.*scored as the root")

NAMES = ["good", "poor"]


def make_rows(count=300):
    random = np.random.default_rng(0)
    labels = random.choice(MUSIC.ids[1:], count)
    good, poor = (
        np.where(random.random(count) < accuracy, labels, random.choice([*MUSIC.ids, None], count))
        for accuracy in (0.8, 0.3)
    )
    weight = random.random(count) + 0.1
    columns = {
        "label": labels,
        "prediction_0": good,
        "prediction_1": poor,
        "slice_0": random.choice(["a", "b", None], count),
        "confidence_0": random.integers(0, 21, count),
    }
    columns["sure"] = np.minimum((columns["confidence_0"] + random.random(count)) / 20, 1)
    return pd.DataFrame(columns).assign(rows=1, weight=weight, squared_weight=weight**2)


ROWS = make_rows()
FROZEN = Nodes.plain(marginals_of(MUSIC, indices(MUSIC, ROWS.label)))


def assessed(rows=ROWS, reference=None, split=False, **options):
    rows = rows.assign(expected_right_0=rows.weight * rows.sure)
    whole = pa.Table.from_pandas(rows, preserve_index=False)
    parts = [whole.take(at) for at in rows.groupby("label").indices.values()] if split else [whole]
    chosen = EvaluateOptions.of({"slice_col": "region"} | options)
    return assess(lambda apply: reduce(merge, map(apply, parts)), NAMES, MUSIC, reference, chosen)


def frozen_metrics(rows, predictions):
    return all_metrics(
        rows.label, predictions, MUSIC, sample_weight=rows.weight, marginals=ROWS.label
    )


@pytest.mark.parametrize("reference", [None, FROZEN])
def test_the_partitioning_of_groups_does_not_matter(reference):
    whole, split = assessed(reference=reference), assessed(reference=reference, split=True)
    for table in (
        estimates.metrics_table,
        estimates.slices_table,
        estimates.comparisons_table,
        estimates.curve_table,
        explanations.per_node_table,
        explanations.confusions_table,
        explanations.changes_table,
        reliability.bounds_table,
    ):
        assert_frame_equal(table(split), table(whole))


def test_a_slice_is_its_rows_scored_alone():
    table = estimates.slices_table(assessed(reference=FROZEN)).fillna({"slice": "null"})
    for value, rows in ROWS.groupby(ROWS.slice_0.fillna("null")):
        sliced = table[(table.classifier == "poor") & (table.slice == value)].set_index("metric")
        alone = frozen_metrics(rows, rows.prediction_1).loc[sliced.index]
        assert len(sliced) > 10
        assert_frame_equal(sliced[list(alone)], alone)


def test_the_confidence_error_equals_its_definition():
    table = estimates.metrics_table(assessed()).query("metric == 'confidence_error'")
    pairs = zip(ROWS.label, ROWS.prediction_0, strict=True)
    is_right = [prediction in MUSIC.ancestors(label).tolist() for label, prediction in pairs]
    expected = oracles.calibration_error(ROWS.sure, is_right, ROWS.weight)
    assert table.classifier.tolist() == ["good"]
    assert table.value.item() == pytest.approx(expected)


def test_the_curve_predicts_the_root_below_each_threshold():
    curve = estimates.curve_table(assessed(reference=FROZEN))
    assert set(curve.classifier) == {"good"}
    for step in (0, 7, 20):
        kept = ROWS.confidence_0 >= step
        value, row = (
            frozen_metrics(ROWS, ROWS.prediction_0.where(kept, "ALL")).value,
            curve.loc[step],
        )
        root_risk = value.calibrated_risk - value.augmented_risk
        claimed = root_risk - value.missed_information + value.wrong_information
        assert row.calibrated_risk == pytest.approx(value.calibrated_risk)
        assert row.coverage == pytest.approx(np.average(kept, weights=ROWS.weight))
        assert row.correctness == pytest.approx(value.accuracy + value.too_general_rate)
        assert row.specificity == pytest.approx(claimed / root_risk)


@pytest.mark.parametrize("interior_labels", ["node", "leaf"])
def test_the_explanations_add_up_to_the_risk(interior_labels):
    assessment = assessed(interior_labels=interior_labels)
    risk = (
        estimates.metrics_table(assessment)
        .query("metric == 'calibrated_risk'")
        .value[:2]
        .to_numpy()
    )
    nodes, confusions = (
        explanations.per_node_table(assessment),
        explanations.confusions_table(assessment),
    )
    assert_allclose(nodes.groupby("classifier").edge_risk.sum(), risk)
    assert_allclose(nodes.query("depth == 0").subtree_risk, risk)
    assert_allclose(confusions.groupby("classifier").risk.sum(), risk)
    assert confusions.prediction_name.isna().equals(confusions.prediction.isna())
    changes = explanations.changes_table(assessment).query("kind == 'confusion'")
    assert changes.risk.sum() == pytest.approx(risk[1] - risk[0])
    parts = explanations.subtrees_table(
        assessment, confusions.assign(examples=[["7"]] * len(confusions))
    )
    assert parts.groupby("classifier").share.sum().between(0.5, 1 + 1e-9).all()


def test_a_subtree_has_examples_even_if_its_id_looks_like_a_set():
    taxonomy = Taxonomy.from_edges([("a | b", None), ("c", None)])
    sums = {"rows": [1, 1], "weight": [1.0, 1.0], "squared_weight": [1.0, 1.0]}
    groups = pa.table({"label": ["a | b", "c"], "prediction_0": ["c", "c"], **sums})
    assessment = assess(in_one_piece(groups), ["one"], taxonomy, None, EvaluateOptions())
    confusions = explanations.confusions_table(assessment).assign(examples=[["7"]])
    (part,) = explanations.subtrees_table(assessment, confusions).itertuples()
    assert (part.node, part.examples) == ("a | b", ["7"])


def test_per_node_precision_and_recall():
    row = (
        explanations.per_node_table(assessed())
        .set_index(["classifier", "node"])
        .loc["poor", "classical"]
    )
    true, predicted = (
        ROWS[c].isin(["classical", "vivaldi", "other"]) for c in ("label", "prediction_1")
    )
    assert (row.support, row.predicted) == (true.sum(), predicted.sum())
    assert row.precision == pytest.approx(np.average(true, weights=ROWS.weight * predicted))
    assert row.recall == pytest.approx(np.average(predicted, weights=ROWS.weight * true))


def test_the_constant_baseline_is_the_best_constant():
    rows = ROWS.assign(label=ROWS.label.where(ROWS.index % 4 == 0, "vivaldi"))
    value = estimates.metrics_table(assessed(rows)).set_index(["classifier", "metric"]).value
    risks = [
        all_metrics(rows.label, [node] * len(rows), MUSIC, sample_weight=rows.weight).value.iloc[0]
        for node in MUSIC.ids
    ]
    assert value["baseline_constant", "calibrated_risk"] == pytest.approx(min(risks))
    assert value["baseline_root", "calibrated_risk"] == pytest.approx(risks[0])
    assert min(risks) < risks[0]


def test_a_comparison_under_frozen_marginals_is_the_paired_t_test():
    rows = ROWS[:40].assign(weight=1.0, squared_weight=1.0)
    labels, reference = indices(MUSIC, rows.label), indices(MUSIC, ROWS.label)
    good, poor = (
        oracles.row_information(MUSIC, labels, indices(MUSIC, rows[c].fillna("ALL")), reference)[
            1:
        ].sum(0)
        for c in ("prediction_0", "prediction_1")
    )
    row, test = (
        estimates.comparisons_table(assessed(rows, FROZEN)).loc[0],
        stats.ttest_rel(poor, good),
    )
    assert (row.classifier, row.versus, row.verdict) == ("poor", "good", "worse")
    assert_allclose([row.p_value, row.low, row.high], [test.pvalue, *test.confidence_interval()])


def test_equal_classifiers_are_undecided():
    table = estimates.comparisons_table(assessed(ROWS.assign(prediction_1=ROWS.prediction_0)))
    assert set(zip(table.difference, table.p_value, table.verdict, strict=True)) == {
        (0, 1, "undecided")
    }


def test_gates():
    gates = ["accuracy>=0.6", "baseline_root:h_precision<=1", "poor : invalid_rate <= 0.5"]
    for champion, challenger_passes in (("good", False), ("poor", True)):
        assessment = assessed(gate=gates, champion=champion)
        tables = estimates.metrics_table(assessment), estimates.comparisons_table(assessment)
        passed = gates_table(assessment.options, NAMES, *tables).passed.tolist()
        assert passed == [True, False, False, True, challenger_passes]


def test_rare_labels_and_invalid_predictions_are_cautioned():
    few, many = assessed(ROWS[:12]), assessed()
    notes = [
        " ".join(reliability.list_cautions(a, estimates.metrics_table(a))) for a in (few, many)
    ]
    assert ["rare labels" in note for note in notes] == [True, False]
    assert "scored as the root" in notes[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gate": "accuracy>0.5"}, "must look like"),
        ({"gate": "acuracy>=0.5"}, "names no metric"),
        ({"gate": "best:accuracy>=0.5"}, "the classifiers are"),
        ({"gate": "calibrated_risk<=1"}, "needs --marginals"),
        ({"champion": "baseline_root"}, "the classifiers are"),
        ({"history": "h", "marginals": "self"}, "needs a --run-id"),
        ({"estimator": "scan", "smoothing": 1}, "cannot honour --smoothing"),
        ({"predictions": "path"}, "NAME=SOURCE"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        check_names(EvaluateOptions.of(options), NAMES, ["accuracy", "calibrated_risk"])


@pytest.mark.parametrize("factor", [0.1, 0.3, 0.7, 1.1, 1 / 3])
def test_rounding_in_the_weights_decides_no_gate_and_no_tie_between_baselines(factor):
    leaves = MUSIC.ids[MUSIC.is_leaf]
    labels = np.repeat(leaves, 10)
    half_right = np.where(np.arange(len(labels)) % 2, labels, MUSIC.ids[0])
    rows = ROWS[: len(labels)].assign(label=labels, prediction_0=half_right)

    def table(weight):
        assessment = assessed(rows.assign(weight=weight, squared_weight=weight**2))
        return estimates.metrics_table(assessment)

    assert_frame_equal(table(factor), table(1.0), atol=1e-7)
    options = EvaluateOptions.of({"gate": ["good:accuracy>=0.5", "good:accuracy<=0.5"]})
    assert gates_table(options, NAMES, table(factor), None).passed.all()
