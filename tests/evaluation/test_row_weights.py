"""Metrics depend only on the ratios between row weights."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from support.corpora import MUSIC

from hierspark import InputError, metrics

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

nodes = st.sampled_from(MUSIC.ids[1:].tolist())
rows = st.lists(st.tuples(nodes, nodes, st.sampled_from([1, 1, 3, 0.1, 1e-5])), min_size=1)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(rows, st.floats(-300, 300))
@example([(MUSIC.ids[1], MUSIC.ids[2], 1), (MUSIC.ids[2], MUSIC.ids[2], 3)] * 9, 307.5)
@example([(MUSIC.ids[1], MUSIC.ids[2], 1), (MUSIC.ids[2], MUSIC.ids[2], 3)] * 9, -300)
def test_a_common_factor_changes_nothing(rows, exponent):
    labels, predictions, weight = map(np.array, zip(*rows, strict=True))
    scores = np.random.default_rng(0).random((len(rows), len(MUSIC)))

    def measure(weight):
        table = metrics.all_metrics(labels, predictions, MUSIC, sample_weight=weight)
        return table.assign(auprc=metrics.auprc(labels, scores, MUSIC, sample_weight=weight))

    # A margin is the square root of a variance, whose rounding error is about 1e-16.
    assert_frame_equal(measure(weight * 10**exponent), measure(weight), rtol=1e-9, atol=1e-6)


def test_rows_that_are_far_lighter_than_the_rest_keep_their_interval():
    first, second = MUSIC.ids[MUSIC.is_leaf][:2]
    labels, predictions = [first] * 21, [first, *[second, MUSIC.ids[0]] * 10]
    heavy = metrics.all_metrics(labels, predictions, MUSIC, sample_weight=[1e200] + [1] * 20)
    plain = metrics.all_metrics(labels, predictions, MUSIC)
    assert heavy.value["accuracy"] == 1
    np.testing.assert_allclose(heavy.loc["free_mistake_rate"], plain.loc["free_mistake_rate"])


def test_weights_that_are_all_zero_are_refused():
    with pytest.raises(InputError, match=r"Every row has the weight 0\. Check `sample_weight`"):
        metrics.auprc(MUSIC.ids[1:2], np.ones((1, len(MUSIC))), MUSIC, sample_weight=[0])
