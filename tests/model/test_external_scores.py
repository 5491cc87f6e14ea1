"""`decode_scores` on arrays and pandas DataFrames."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from hierspark import HiersparkWarning, InputError, Taxonomy, decode_scores

# ALL, a, a1, a2, b, b1
TREE = Taxonomy.from_edges([("a", None), ("b", None), ("a1", "a"), ("a2", "a"), ("b1", "b")])


def test_incoherent_scores_are_rescaled():
    p_subtree = [[0, 0.9, 0.9, 0.3, 0.6, 0.8], [0, 0, 0, 0, 0, 0], [1, 0.9, 0.2, 0.1, 0.1, 0]]
    decoded = decode_scores(p_subtree, TREE, scores_kind="subtree", scores=True, top_k=1)
    assert_allclose(decoded.scores[0], [1, 0.6, 0.45, 0.15, 0.4, 0.4], atol=1e-6)
    assert decoded.prediction.tolist() == ["a", "ALL", "a"]
    assert [top[0]["node"] for top in decoded.top_k] == ["a1", "ALL", "a"]
    assert decode_scores(p_subtree, TREE, scores_kind="subtree", threshold=0.9).prediction[2] == "a"
    p_label = sparse.csr_matrix([[0, 0, 0.6, 0.6, 0, 0.8], [0, 0, 0, 0, 0, 0]])
    decoded = decode_scores(p_label, TREE, scores_kind="label", decode="top-down", leaves_only=True)
    assert decoded.prediction.tolist() == ["a1", "a1"]
    assert_allclose(decoded.confidence, [0.3, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ([0] * 5, {}, "hold 6 numbers"),
        ([np.nan] * 6, {}, "NaN"),
        ([-2] * 6, {}, "no probability"),
        ([0] * 6, {"scores_kind": None}, "Say what"),
        ([0] * 6, {"min_mass": 0.1}, "needs `marginals`"),
        ([0] * 6, {"leaves_only": True}, "needs `marginals`"),
        ([0] * 6, {"correctness": 0.9}, "held-out"),
        ([0] * 6, {"correctness": 0.9, "threshold": 0.5}, "chooses the threshold"),
        ([0] * 6, {"leaves_only": True, "threshold": 0}, "forbids"),
    ],
)
def test_what_cannot_be_decoded_is_refused(row, options, message):
    with pytest.raises(InputError, match=message):
        decode_scores([row], TREE, **{"scores_kind": "label"} | options)


def all_scores(rows, taxonomy=TREE, **options):
    return np.stack(decode_scores(rows, taxonomy, scores=True, **options).scores)


def test_predict_proba_with_its_classes():
    classifier = LogisticRegression(C=100).fit(np.eye(3), ["b1", "a2", "a1"])
    p = classifier.predict_proba([[1, 0, 0], [0, 1, 1], [0, 0, 1]])
    decoded = decode_scores(p, TREE, classes=classifier.classes_)
    assert decoded.prediction.tolist() == ["b1", "a", "a1"]
    assert_allclose(decoded.confidence, [p[0, 2], p[1, 0] + p[1, 1], p[2, 0]], rtol=1e-5)

    df = pd.DataFrame(p, index=[5, 3, 9], columns=classifier.classes_)
    assert decode_scores(df, TREE).prediction.to_dict() == {5: "b1", 3: "a", 9: "a1"}
    assert decode_scores(df.head(0), TREE).empty


def test_classes_are_matched_as_labels_are():
    taxonomy = Taxonomy.from_edges([("1", None), ("2", None), ("03", "2")], {"1": "One"})
    taxonomy = replace(taxonomy, aliases={"old": "1"})
    expected = np.zeros(4)
    for node, p in (("ALL", 1), ("1", 0.3), ("2", 0.7), ("03", 0.4)):
        expected[taxonomy.index(node)] = p
    row = [[0.1, 0.2, 0.3, 0.4]]
    assert_allclose(
        all_scores(row, taxonomy, classes=["One", "old", 2.0, "2 > 03"]), [expected], rtol=1e-6
    )
    with pytest.warns(HiersparkWarning, match="leading zeros.*'3'"):
        assert_allclose(
            all_scores(row, taxonomy, classes=np.array([1, 1, 2, 3])), [expected], rtol=1e-6
        )


def test_a_subtree_that_is_no_class_gets_the_sum_of_its_children():
    scores = all_scores(
        [[0.3, 0.2, 0.4, 0.1]], classes=["a1", "a2", "b", "b1"], scores_kind="subtree"
    )
    assert_allclose(scores, [[1, 0.5, 0.3, 0.2, 0.4, 0.1]], rtol=1e-6)


def test_a_column_for_every_node_is_read_by_position_unless_the_names_are_the_nodes():
    taxonomy = Taxonomy.from_edges([("2", "1"), ("0", "2")])  # in index order: 1, 2, 0
    for columns in (None, [0, 1, 2], ["x", "y", "z"], ["1", "2", "0"]):
        df = pd.DataFrame([[0.0, 0.0, 1.0]], columns=columns)
        assert decode_scores(df, taxonomy, scores_kind="label").prediction[0] == "0"
    df.columns = ["0", "1", "2"]
    assert decode_scores(df, taxonomy, scores_kind="label").prediction[0] == "2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["a1", "zebra"]}, "1 of the scores' 2 classes match no node: 'zebra'"),
        ({"classes": ["a1", None]}, "null or empty"),
        ({"classes": ["a1", "a2", "b"]}, "hold 3 numbers.*each of the classes"),
        ({"classes": "ab"}, "must list a label for each column"),
        ({"classes": {"a", "b"}}, "must list a label for each column"),
        ({"classes": ["a", "a1"]}, 'sums to 1.7.*`scores_kind="subtree"`'),
        ({"classes": ["a", "a"], "scores_kind": "subtree"}, "Several classes match"),
        ({"scores_kind": "label"}, "hold 6 numbers.*`classes`"),
    ],
)
def test_wrong_classes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        decode_scores([[0.9, 0.8]], TREE, **options)
