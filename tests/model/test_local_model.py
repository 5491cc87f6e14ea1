import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyspark.ml.linalg import SparseVector, Vectors
from pyspark.sql import Row
from scipy import sparse
from support.servers import environment

from hierspark import InputError, Taxonomy
from hierspark.features.table import TableColumn, TableFeaturiser
from hierspark.features.text import Analyzer, TextFeaturiser
from hierspark.features.vectors import VectorFeaturiser
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.tree.calibration import TreeCalibrator
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.model.classifier import Model
from hierspark.model.decoding import RULES


def model_of(columns, featuriser, taxonomy, counts, weights):
    marginals = Marginals.from_counts(taxonomy, counts)
    branches = Branches.of(marginals)
    matrix = sparse.csr_matrix(weights(len(branches)), dtype=np.float32)
    classifiers = LinearClassifiers(branches.offsets, matrix, np.zeros(len(branches), np.float32))
    return Model(columns, featuriser, TreeScorer(marginals, classifiers, TreeCalibrator.at(1)), {})


@pytest.fixture(scope="module")
def text_model():
    featuriser = TextFeaturiser.fit(
        [pa.array(["jazz"]), pa.array(["goal"])], Analyzer((1, 1), None)
    )
    taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)], {"music": "Music"})
    return model_of(("title", "body"), featuriser, taxonomy, np.array([0, 1, 1]), np.eye)


@pytest.fixture(scope="module")
def vector_model():
    """A model so wide and unsure that many predictions lie beyond the first search."""
    random = np.random.default_rng(0)
    taxonomy = Taxonomy.from_edges((f"n{k}", f"n{(k - 1) // 6}") for k in range(1, 3000))
    counts = random.integers(0, 3, 3000) * (taxonomy.depth > 2)
    return model_of(
        ("x",), VectorFeaturiser(5), taxonomy, counts, lambda n: random.normal(0, 0.3, (n, 5))
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("leaves_only", [False, True])
def test_scores_change_no_prediction_and_agree_with_it(vector_model, rule, leaves_only):
    rows, how = np.random.default_rng(1).normal(size=(40, 5)), {"leaves_only": leaves_only}
    plain = vector_model.predict(sparse.coo_matrix(rows), decode=rule, top_k=3, **how)
    full = vector_model.predict(rows, decode=rule, top_k=3, scores=True, **how)
    assert plain.prediction.tolist() == full.prediction.tolist()
    taxonomy, scores = vector_model.taxonomy, np.stack(full.scores)
    nodes = [taxonomy.index(node) for node in plain.prediction]
    assert_allclose(plain.confidence, scores[range(40), nodes], rtol=1e-4)
    assert vector_model.marginals.count[nodes].all()
    assert not leaves_only or taxonomy.is_leaf[nodes].all()
    for top, own in zip(plain.top_k, scores - scores @ taxonomy.edges, strict=True):
        expected = [own[taxonomy.index(label["node"])] for label in top]
        assert_allclose([label["probability"] for label in top], expected, atol=1e-6)


def test_text_in_any_container_and_its_features(text_model):
    rows = [("Jazz!", None), ("", "goal")]
    assert text_model.predict(rows).prediction.tolist() == ["music", "sport"]
    df = pd.DataFrame(rows, index=[7, 3], columns=["title", "body"])[["body", "title"]]
    assert text_model.predict(df).prediction.to_dict() == {7: "music", 3: "sport"}
    assert list(text_model.predict([])) == [
        "prediction",
        "path",
        "confidence",
        "label_probability",
        "expected_loss",
    ]
    assert text_model.top_features("sport").to_numpy().tolist() == [["goal", "word", "body", 1]]
    explanation = {"node": "music", "name": "Music", "feature": "jazz", "kind": "word"}
    assert text_model.explain(rows[0]).to_dict("records") == [
        explanation | {"column": "title", "contribution": 1}
    ]
    assert text_model.explain(("", "")).empty


def test_bad_rows_are_refused(text_model, vector_model):
    for rows in (
        "jazz",
        ["jazz", "goal"],
        [(1, 2)],
        [("a", "b"), ("c",)],
        pd.DataFrame([["a", "b"]]),
    ):
        with pytest.raises(InputError, match="tuples of 2 strings"):
            text_model.predict(rows)
    for rows in (["jazz"], np.ones(5), [[1], [1, 2]], None):
        with pytest.raises(InputError, match="rows of numbers"):
            vector_model.predict(rows)
    with pytest.raises(InputError, match="size 4"):
        vector_model.predict(np.ones((1, 4)))
    with pytest.raises(InputError, match="trained without any"):
        text_model.predict([], correctness=0.9)


@pytest.mark.parametrize(
    "row",
    [
        {"body": "goal", "id": 7, "title": None},
        pd.DataFrame({"body": ["goal"], "id": [7], "title": [np.nan]}).iloc[0],
        Row(body="goal", id=7, title=None),
        Row(body="goal", title=None),
        next(pd.DataFrame({"body": ["goal"], "title": [""]}).itertuples()),
    ],
    ids=["dict", "series", "row", "row in another order", "named tuple"],
)
def test_a_row_is_read_by_its_names(text_model, row):
    assert text_model.predict(row).prediction.tolist() == ["sport"]
    assert text_model.predict([row, row]).prediction.tolist() == ["sport", "sport"]
    assert text_model.explain(row)[["node", "feature"]].to_numpy().tolist() == [["sport", "goal"]]


def test_a_row_without_the_names_is_read_by_position(text_model):
    assert text_model.predict([Row(a="", b="goal")]).prediction.tolist() == ["sport"]
    assert text_model.explain(pd.Series(["", "goal"])).feature.tolist() == ["goal"]
    with pytest.raises(InputError, match=r"lack the column\(s\) 'body'"):
        text_model.predict({"title": "jazz"})


def test_a_dictionary_of_columns_holds_many_rows(text_model, vector_model):
    df = pd.DataFrame({"title": ["jazz", ""], "body": ["", "goal"], "id": 1}, index=[7, 3])
    assert text_model.predict(df.to_dict("list")).prediction.tolist() == ["music", "sport"]
    for orient in ("dict", "series"):
        pd.testing.assert_frame_equal(
            text_model.predict(df.to_dict(orient)), text_model.predict(df)
        )
    assert text_model.explain(df.tail(1).to_dict("list")).feature.tolist() == ["goal"]
    matrix = np.eye(5)
    for column in (matrix, matrix.tolist()):
        assert vector_model.predict({"x": column}).equals(vector_model.predict(matrix))
    assert len(vector_model.predict({"x": matrix[0].tolist()})) == 1
    with pytest.raises(InputError, match="do not form a table"):
        text_model.predict({"title": ["a"], "body": ["a", "b"]})
    with pytest.raises(InputError, match=r"lack the column\(s\) 'body'"):
        text_model.predict({"title": ["a"]})


def test_a_list_of_categories_is_not_taken_for_one_category():
    column = TableColumn("colour", "category", 2, ("red", "blue"))
    featuriser = TableFeaturiser((column,), np.zeros(2), np.zeros(2), np.ones(2))
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None)])
    model = model_of(("colour",), featuriser, taxonomy, np.array([0, 1, 1]), np.eye)
    assert model.predict({"colour": ["blue", "red"]}).prediction.tolist() == ["b", "a"]


def test_a_series_that_is_named_after_the_column_holds_many_rows():
    featuriser = TextFeaturiser.fit([pa.array(["a b"])], Analyzer((1, 1), None))
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None)])
    model = model_of(("text",), featuriser, taxonomy, np.array([0, 1, 1]), np.eye)
    column = pd.Series(["a", "b"], index=["text", "other"], name="text")
    assert model.predict(column).prediction.to_dict() == {"text": "a", "other": "b"}


def test_one_row_of_a_table():
    columns = (TableColumn("price", "number"), TableColumn("parts", "vector", 1))
    featuriser = TableFeaturiser(columns, np.zeros(2), np.zeros(2), np.ones(2))
    taxonomy = Taxonomy.from_edges([("dear", None), ("complex", None)])
    model = model_of(("price", "parts"), featuriser, taxonomy, np.array([0, 1, 1]), np.eye)
    expected = model.predict([(9, [1])])
    row = {"parts": Vectors.sparse(1, {0: 1}), "price": 9}
    for form in (row, pd.Series(row), Row(**row)):
        pd.testing.assert_frame_equal(model.predict(form), expected)
        assert model.explain(form).equals(model.explain((9, [1])))


def test_a_vector_holds_the_numbers_of_a_table_in_order():
    columns = (TableColumn("a", "number"), TableColumn("b", "number"))
    featuriser = TableFeaturiser(columns, np.zeros(2), np.zeros(2), np.ones(2))
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None)])
    model = model_of(("a", "b"), featuriser, taxonomy, np.array([0, 1, 1]), np.eye)
    vectors = [Vectors.dense(9, 0), Vectors.sparse(2, {1: 9})]
    assert model.predict(vectors).prediction.tolist() == ["a", "b"]


def test_spark_vectors_are_read_without_visiting_their_zeros(vector_model, monkeypatch):
    matrix = np.array([[0, 2, 0, 0, -1], [1, 0, 3, 0, 0], [0, 0, 0, 0, 0]])
    vectors = [Vectors.sparse(5, {1: 2, 4: -1}), Vectors.dense(matrix[1]), Vectors.sparse(5, {})]
    column, expected = pd.Series(vectors, name="x"), vector_model.predict(matrix)
    for method in ("__getitem__", "toArray"):
        monkeypatch.setattr(SparseVector, method, lambda *_: pytest.fail("It was made dense."))
    wrapped = [Row(other=vector) for vector in vectors]
    for rows in (vectors, wrapped, {"x": vectors}, column, column.to_frame(), column.to_numpy()):
        pd.testing.assert_frame_equal(vector_model.predict(rows), expected)
    for row in (vectors[0], {"x": vectors[0]}, Row(x=vectors[0]), pd.Series(matrix[0])):
        pd.testing.assert_frame_equal(vector_model.predict(row), expected.head(1))
        assert vector_model.explain(row).equals(vector_model.explain(matrix[0]))
    for rows in ([vectors[0], None], [vectors[0], Vectors.sparse(6, {})]):
        with pytest.raises(InputError, match="equally long"):
            vector_model.predict(rows)


def test_errors_name_the_python_arguments(text_model):
    with pytest.raises(InputError, match="`top_k` must be"):
        text_model.predict([], top_k=0)
    with pytest.raises(InputError, match="`leaves_only` forbids"):
        text_model.explain(("", ""), threshold=0.5, leaves_only=True)
    for count in (0, 2.5, "3", None):
        with pytest.raises(InputError, match="`count` must be"):
            text_model.top_features("sport", count)


def test_a_model_is_saved_loaded_and_applied_without_pyspark(text_model, tmp_path):
    text_model.save(tmp_path / "first")
    code = (
        "import sys, hierspark; hierspark.decode_scores;"
        "hierspark.load_model(sys.argv[1]).save(sys.argv[2]);"
        "model = hierspark.load_model(sys.argv[2]);"
        "print(model.predict([('', 'goal')]).prediction[0], 'pyspark' in sys.modules)"
    )
    command = [sys.executable, "-c", code, tmp_path / "first", tmp_path / "second"]
    assert subprocess.check_output(command, env=environment()).split() == [b"sport", b"False"]
