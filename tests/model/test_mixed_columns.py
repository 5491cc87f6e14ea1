"""One model of text, numbers, categories and vectors, through every way in and out."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import Row

import hierspark
from hierspark import InputError, Taxonomy
from hierspark.ml import HierarchicalClassifier, HierarchicalClassifierModel

# The title tells the parent. The price tells the child of `tea`, and the image that of `jam`.
EDGES = [("tea", None), ("jam", None)]
EDGES += [("cheap", "tea"), ("dear", "tea"), ("red", "jam"), ("blue", "jam")]
COLUMNS = {"text_col": ["title", "brand"], "features_col": ["image", "price", "brand"]}
NAMES = ["title", "brand", "image", "price"]
QUICK = {"c": 10.0, "temperature": 0.25, "node_text": "none"}
NEW = pd.DataFrame(
    [
        ("green tea", "acme", [0.0, 0.0], 1.0),
        ("green tea", None, [0.0, 0.0], 9.0),
        ("plum jam", "zeta", [1.0, 0.0], None),
        ("plum jam", "new", [-1.0, 0.0], 5.0),
    ],
    columns=NAMES,
)
EXPECTED = ["cheap", "dear", "red", "blue"]
SCHEMA = "title string, brand string, image array<double>, price double"


@pytest.fixture(scope="module")
def rows(spark):
    random, rows = np.random.default_rng(0), []
    for number in range(80):
        label, noise = EXPECTED[number % 4], random.normal(0, 0.1, 3).tolist()
        title = "green tea" if label in ("cheap", "dear") else "plum jam"
        image = [{"red": 1, "blue": -1}.get(label, 0) + noise[0], noise[1]]
        price = {"cheap": 1, "dear": 9}.get(label, 5) + noise[2]
        rows.append((title, ["acme", "zeta"][number // 4 % 2], image, price, number, label))
    return spark.createDataFrame(rows, f"{SCHEMA}, id int, label string").coalesce(1)


@pytest.fixture(scope="module")
def stage(rows):
    return HierarchicalClassifier(
        taxonomy=Taxonomy.from_edges(EDGES),
        textCol=COLUMNS["text_col"],
        featuresCol=COLUMNS["features_col"],
        c=QUICK["c"],
        temperature=QUICK["temperature"],
        nodeText="none",
    ).fit(rows)


@pytest.fixture(scope="module")
def folder(stage, tmp_path_factory):
    stage.local.save(folder := tmp_path_factory.mktemp("mixed") / "model")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return hierspark.load_model(folder)


FORMS = {
    "frame": lambda new: new[NAMES[::-1]].assign(other=1),
    "columns": lambda new: new.to_dict("list"),
    "records": lambda new: new.to_dict("records"),
    "tuples": lambda new: list(new.itertuples(index=False, name=None)),
    "named tuples": lambda new: [namedtuple("Offer", NAMES)(*row) for row in new.to_numpy()],
    "rows": lambda new: [
        Row(**row | {"image": Vectors.dense(row["image"])}) for row in new.to_dict("records")
    ],
    "array": lambda new: new.to_numpy(),
    "lists of texts": lambda new: new.assign(title=new.title.str.split()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_rows_is_predicted(model, form):
    assert model.predict(FORMS[form](NEW)).prediction.tolist() == EXPECTED


def test_one_row_and_none(model, stage):
    for row in (NEW.iloc[2], NEW.iloc[2].to_dict(), tuple(NEW.iloc[2])):
        assert stage.predict(row) == "red"
    assert model.predict([]).empty


@pytest.mark.parametrize("new", [["green tea"], NEW.drop(columns="price"), {"title": "tea"}])
def test_a_missing_column_is_named(model, new):
    with pytest.raises(InputError, match="price"):
        model.predict(new)


def test_the_stored_model_is_the_trained_one(stage, model):
    assert (model.text_cols, model.features_cols) == tuple(map(tuple, COLUMNS.values()))
    pd.testing.assert_frame_equal(model.predict(NEW), stage.local.predict(NEW))


def test_explanations_name_the_column_that_decided(model):
    best = [model.explain(row).groupby("node").first() for _, row in NEW.iterrows()]
    assert best[1].loc["dear", ["feature", "kind", "column"]].tolist() == [
        "price",
        "table",
        "price",
    ]
    assert best[2].loc["red", ["feature", "kind"]].tolist() == ["image[0]", "vector"]
    assert "title" in model.explain(NEW.iloc[1]).query("node == 'tea'").column.tolist()
    assert model.top_features("dear").feature[0] == "price"


@pytest.mark.portable
def test_spark_predicts_with_one_kind_of_column_renamed(spark, folder):
    new = spark.createDataFrame(NEW.replace({np.nan: None}).to_numpy().tolist(), SCHEMA)
    loaded = HierarchicalClassifierModel.load(str(folder))
    assert loaded.getFeaturesCol() == tuple(COLUMNS["features_col"])
    renamed = loaded.setTextCol(["name", "brand"]).transform(new.withColumnRenamed("title", "name"))
    assert [row.prediction for row in renamed.collect()] == EXPECTED
    with pytest.raises(InputError, match=r"`text_col` 'title', 'brand' and `features_col` 'image'"):
        hierspark.predict(new, folder, text_col="title")


@pytest.mark.slow
def test_cross_validation_reads_all_the_columns(cli, rows, tmp_path):
    rows.toPandas().to_parquet(tmp_path / "rows.parquet")
    pd.DataFrame(EDGES, columns=["id", "parent"]).to_csv(tmp_path / "taxonomy.csv", index=False)
    files = {"input": tmp_path / "rows.parquet", "taxonomy": tmp_path / "taxonomy.csv"}
    cli("cross-validate", **files, **COLUMNS, **QUICK, folds=2, output=tmp_path / "out")
    predictions = pd.read_parquet(tmp_path / "out/predictions")
    assert predictions.prediction.tolist() == predictions.label.tolist()
