"""ARFF files and ordinary tables, through the jobs."""

import gzip

import numpy as np
import pandas as pd
import pytest

from hierspark import HiersparkWarning, InputError, Taxonomy, load_model
from hierspark.ml import HierarchicalClassifier
from hierspark.options.training import TrainOptions
from hierspark.spark.features.fitting import feature_columns
from hierspark.spark.features.table import fit_table
from hierspark.spark.runtime.text_numbers import SEMICOLONS

HEADER = """@RELATION birds
@ATTRIBUTE 'wing span' numeric
@ATTRIBUTE beak {long,short}
@ATTRIBUTE class hierarchical a,a/x,a/y,b
@DATA
"""
ROWS = "900,long,a/x@b\n100,long,a/y\n900,short,a/x\n100,short,b\n" * 8 + "?,?,b\n"
ONE_FIT = {"c": 10, "temperature": 0.25}


@pytest.mark.portable
def test_arff_files_train_and_predict(cli, tmp_path):
    one, two, other = (tmp_path / name for name in ("a b.arff", "two.arff.gz", "other.arff"))
    one.write_text(HEADER + ROWS)
    two.write_bytes(gzip.compress((HEADER + "500,long,a/y\n").encode()))
    other.write_text(HEADER.replace("long,short", "short,long") + ROWS)
    train = {"taxonomy": one, "features_col": "features", "output": tmp_path / "m", **ONE_FIT}
    predict = {"model": tmp_path / "m", "output": tmp_path / "p"}

    assert (
        "differ at attribute 2, 'beak'" in cli("train", expect=2, input=[one, other], **train).err
    )
    cli("train", input=[one, two], **train)
    assert "'beak=short' where" in cli("predict", expect=2, input=other, **predict).err
    other.write_text(HEADER + "1,bent,b\n")
    assert "other.arff, line 6: 'beak'" in cli("predict", expect=2, input=other, **predict).err
    cli("predict", input=[two, one], **predict)

    predicted = pd.read_parquet(tmp_path / "p/predictions").set_index("id").prediction
    assert set(predicted.index) == {"two.arff.gz:1", *(f"a b.arff:{n}" for n in range(1, 34))}
    assert "a/x" in predicted["a b.arff:1"]
    model = load_model(tmp_path / "m")
    np.testing.assert_allclose(model.featuriser.fill, [500, 17 / 33, 16 / 33])
    assert model.top_features("a/x").feature[0] == "wing span"
    local = model.predict(np.array([[np.nan] * 3])).prediction[0]
    assert list(local) == list(predicted["a b.arff:33"])


@pytest.mark.portable
def test_the_columns_of_a_table(spark):
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None), ("c", None)])
    rows = [
        ("a", " 1e3", "red", "007", True, [0.0, float("nan")]),
        ("b", "3000", "red", "007", None, [1.0, 2.0]),
        ("c", "NA", None, "12", False, [0.0, 4.0]),
    ] * 5 + [("c", "", "rare", "12", False, [0.0, 3.0])]
    schema = (
        "label string, `the.price` string, colour string, zip string, new boolean, v array<double>"
    )
    df = spark.createDataFrame(rows, schema)
    stage = HierarchicalClassifier(
        taxonomy=taxonomy, featuresCol=df.columns[1:], maxCategories=2, **ONE_FIT
    )
    with pytest.raises(InputError, match="`fillMissing`"):
        stage.fit(df)
    model = stage.setFillMissing(True).fit(df)

    featuriser = model.local.featuriser
    assert featuriser.describe(np.arange(model.numFeatures)).feature.tolist() == [
        *("the.price", "colour=red", "colour=", "zip=007", "zip=12", "new", "v[0]", "v[1]")
    ]
    np.testing.assert_allclose(featuriser.fill[[0, 5, 7]], [2000, 5 / 11, 3])
    labels = [row[0] for row in rows]
    assert [row.prediction for row in model.transform(df).collect()] == labels
    assert model.predict(pd.DataFrame(rows, columns=df.columns)).prediction.tolist() == labels
    assert model.predict((1000, "unseen", "007", True, [0, 3])) == "a"
    assert stage.setFeaturesCol("v").getFeaturesCol() == "v"


def test_decimal_commas_become_points_only_in_features_from_a_semicolon_file(spark):
    df = spark.createDataFrame([("1,5", "1,5")], ["marked", "plain"])
    df = df.withMetadata("marked", {SEMICOLONS: True})
    features = feature_columns(df, ("marked", "plain"), is_text=False)
    texts = feature_columns(df, ("marked",), is_text=True)
    assert tuple(df.select(*features, *texts).first()) == ("1.5", "1,5", "1,5")


def test_mistyped_numbers_are_read_as_categories_with_warnings(spark):
    df = spark.createDataFrame([(value,) for value in [*"0123456789", "1O"]], ["feature_0"])
    options = TrainOptions(features_col="price")
    with pytest.warns(HiersparkWarning) as caught:
        featuriser, entries_per_row = fit_table(df, ["price"], 11, options, True)
    mistyped, rare = (str(item.message) for item in caught if item.category is HiersparkWarning)
    assert "'price' is read as categories, because it holds '1O'" in mistyped
    assert "Few rows share a value of --features-col 'price'" in rare
    assert (featuriser.size, entries_per_row) == (11, pytest.approx(1))
