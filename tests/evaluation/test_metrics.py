import warnings
from dataclasses import dataclass
from functools import partial
from inspect import signature

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from support import oracles
from support.corpora import MUSIC, MUSIC_LABELS, samples

from hierspark import HiersparkWarning, InputError, Taxonomy, metrics
from hierspark.metrics import all_metrics

OF_SCORES = {"auprc", "calibration_error", "log_loss"}
PENALTIES = pd.DataFrame({"node": ["jazz"], "missed": [3]})

pytestmark = pytest.mark.filterwarnings("ignore:.*scored as the root")


@dataclass
class Case:
    taxonomy: Taxonomy
    labels: np.ndarray
    predictions: list
    weights: np.ndarray
    reference: list | None

    def ids(self, nodes):
        return np.array([None if node is None else self.taxonomy.ids[node] for node in nodes])

    def table(self, rows=slice(None), **options):
        options = {
            "sample_weight": self.weights[rows],
            "marginals": self.reference and self.ids(self.reference),
        } | options
        truth, predictions = self.ids(self.labels)[rows], self.ids(self.predictions)[rows]
        return all_metrics(truth, predictions, self.taxonomy, **options)


@st.composite
def cases(draw):
    taxonomy, labels = draw(samples(most_parents=draw(st.sampled_from([1, 3]))))
    node = st.integers(0, len(taxonomy) - 1)
    size = {"min_size": len(labels), "max_size": len(labels)}
    return Case(
        taxonomy,
        labels,
        draw(st.lists(node | node | st.none(), **size)),
        np.array(draw(st.lists(st.integers(1, 4), **size))),
        draw(st.none() | st.lists(node, min_size=1, max_size=12)),
    )


@given(cases())
def test_every_metric_equals_its_definition(case):
    expected = oracles.metrics(*vars(case).values())
    table = case.table().drop(["structured_distance", "label_drift", "unseen_label_rate"])
    assert table.value.to_dict() == pytest.approx(expected, abs=1e-9, nan_ok=True)
    assert not ((table.low > table.value + 1e-9) | (table.high < table.value - 1e-9)).any()


@given(cases(), st.randoms(use_true_random=False))
def test_neither_row_order_nor_the_scale_of_weights_matters(case, random):
    order = random.sample(range(len(case.labels)), len(case.labels))
    shuffled = case.table(order, sample_weight=case.weights[order] / 7)
    assert_frame_equal(shuffled, case.table(), atol=1e-6)


@given(cases())
def test_weights_equal_repeats_under_frozen_marginals(case):
    case.reference = case.reference or list(case.labels)
    repeated = case.table(np.repeat(np.arange(len(case.labels)), case.weights), sample_weight=None)
    unweighted = ["label_drift", "unseen_label_rate"]
    assert_allclose(repeated.value.drop(unweighted), case.table().value.drop(unweighted), atol=1e-9)


@given(cases())
def test_perfect_predictions(case):
    case.predictions = list(case.labels)
    for name, value in case.table().value.dropna().items():
        if name not in ("augmented_risk", "label_drift", "unseen_label_rate"):
            assert value == pytest.approx(int(name.startswith(("accuracy", "h_", "macro")))), name


@pytest.mark.parametrize(
    "convert",
    [
        lambda nodes: np.array(nodes),
        lambda nodes: np.array(nodes, float),
        lambda nodes: pd.Series(nodes, dtype="Int64"),
        lambda nodes: pd.Categorical(nodes),
        lambda nodes: (f"name {node}" for node in nodes),
    ],
)
def test_the_type_of_the_labels_does_not_matter(convert):
    taxonomy = Taxonomy.from_edges([(11, 1), (12, 1), (21, 2)], {n: f"name {n}" for n in range(22)})
    truth, predictions = [11, 11, 12, 21, 2], [11, 12, 1, 11, 21]
    expected = all_metrics(map(str, truth), map(str, predictions), taxonomy)
    assert_frame_equal(all_metrics(convert(truth), convert(predictions), taxonomy), expected)


def test_each_function_gives_its_row_of_all_metrics():
    predictions = [*MUSIC_LABELS[1:], "music"]
    options = {"smoothing": 0.5, "penalties": PENALTIES}
    table = all_metrics(MUSIC_LABELS, predictions, MUSIC, **options)
    for name in set(metrics.__all__) - {"all_metrics", *OF_SCORES}:
        assert (
            getattr(metrics, name)(MUSIC_LABELS, predictions, MUSIC, **options) == table.value[name]
        )


def test_plug_in_and_drift_by_hand():
    table = all_metrics(["jazz"], ["sport"], MUSIC, marginals=MUSIC_LABELS, estimator="plug-in")
    assert table.value["calibrated_risk"] == pytest.approx(-2 * np.log(2 / 8))
    moved = all_metrics(["sport"], ["sport"], MUSIC, marginals=["jazz"] * 3).value
    assert moved["label_drift"] == pytest.approx(float(oracles.h(3)))
    assert moved["unseen_label_rate"] == 1


@pytest.mark.parametrize(
    ("truth", "predictions", "options", "message"),
    [
        ([], [], {}, "`y_true` has no rows"),
        (["jazz"], [], {}, "same length"),
        (["jaz"], ["jazz"], {}, "(?s)jaz.*Check `y_true`"),
        (["jaz", "jazz"], ["jazz"] * 2, {}, 'on_invalid="skip"'),
        (["jazz"], ["jazz"], {"marginals": []}, "`marginals` has no rows"),
        (["jazz"], ["jazz"], {"marginals": ["jaz"]}, "(?s)In `marginals`.*Check `marginals`"),
        (["jazz"], ["jazz"], {"smoothing": -1}, "`smoothing`"),
        (["jazz"], ["jazz"], {"node_distances": "absent.csv"}, "`node_distances`"),
        ([np.nan], ["jazz"], {}, "label"),
        (["jazz"], ["jazz"], {"sample_weight": [-1]}, "`sample_weight` holds a negative"),
        (["jazz"], ["jazz"], {"sample_weight": 1}, "same length"),
        (["jazz"], ["jazz"], {"sample_weight": [0]}, "weight 0. Check `sample_weight`"),
        (["jazz"], ["jazz"], {"estimator": "scan"}, "plug-in"),
    ],
)
def test_bad_input(truth, predictions, options, message):
    with pytest.raises(InputError, match=message) as raised:
        all_metrics(truth, predictions, MUSIC, **options)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize("name", sorted(set(metrics.__all__) - OF_SCORES))
def test_unknown_predictions_are_scored_as_the_root_with_one_warning(name):
    function, truth = getattr(metrics, name), ["jazz", "jazz", "sport", "vivaldi"]
    if name == "business_risk":
        function = partial(function, penalties=PENALTIES)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        expected = function(truth, ["jazz", "ALL", "ALL", "ALL"], MUSIC)
        assert caught == []
        actual = function(truth, ["jazz", "polka", None, "ALL"], MUSIC)
    (warning,) = caught
    assert (warning.category, warning.filename) == (HiersparkWarning, __file__)
    assert str(warning.message) == (
        "50% of the predictions of 'y_pred' are null, missing or not in the taxonomy. "
        "They were scored as the root."
    )
    if name == "all_metrics":
        assert_frame_equal(actual.drop("invalid_rate"), expected.drop("invalid_rate"))
    else:
        assert actual == pytest.approx(expected)


def test_rows_with_unknown_true_labels_can_be_skipped():
    truth, scores = ["jazz", "polka", "sport"], np.random.default_rng(0).random((3, len(MUSIC)))
    with pytest.warns(HiersparkWarning, match="skipped"):
        assert metrics.accuracy(truth, ["jazz"] * 3, MUSIC, on_invalid="skip") == 0.5
    with pytest.warns(HiersparkWarning, match="skipped"):
        auprc = metrics.auprc(truth, scores, MUSIC, on_invalid="skip")
    assert auprc == metrics.auprc(truth[::2], scores[::2], MUSIC)


def test_every_function_has_the_keywords_of_all_metrics():
    for name in set(metrics.__all__) - OF_SCORES:
        assert signature(getattr(metrics, name)).parameters == signature(all_metrics).parameters


def test_macro_f1_has_an_interval_only_where_it_is_unbiased():
    def low(copies, **options):
        truth, predictions = MUSIC_LABELS * copies, MUSIC_LABELS[::-1] * copies
        return all_metrics(truth, predictions, MUSIC, **options).low["macro_f1"]

    assert np.isnan([low(1), low(9, sample_weight=range(72))]).all()
    assert low(9) > 0
