"""Column flags that reach into JSON records, structs and maps."""

import json

import pandas as pd
import pytest

import hierspark
from hierspark import InputError, Taxonomy
from hierspark.ml import HierarchicalClassifier, HierarchicalEvaluator
from hierspark.spark.runtime import columns

FOOD = Taxonomy.from_edges(
    [("fruit", "food"), ("pear", "fruit"), ("plum", "fruit"), ("bread", "food")]
)
RECORDS = [
    {
        "meta": {"key": i, "shop": "ab"[i % 2], "weight": 2.0},
        "parts": [{"text": f"sweet {name}"}, {"text": "on offer"}],
        "subjects": [{"uri": name}],
        "old": {"guess": "pear", "confidence": 0.5},
    }
    for i, name in enumerate(["pear", "plum", "bread"] * 4)
]


@pytest.fixture
def records(tmp_path):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in RECORDS))
    return tmp_path / "rows.jsonl"


@pytest.mark.portable
def test_dots_lead_through_structs_arrays_and_maps(spark):
    df = spark.sql(
        """select 'own' as `a.b`, named_struct('b', 'inner', 'Full Name', 'x', 'dc.title', 'y') a,
        array(named_struct('tags', array('p', 'q')), null, named_struct('tags', array('r'))) posts,
        array(array(named_struct('v', 1)), null, array(named_struct('v', 2))) grid,
        map('en.GB', 'colour') words, array(map('k', named_struct('v', 3))) maps"""
    )
    expected = {
        "a.b": "own",
        "A.full_name": "x",
        "a.dc.title": "y",
        "posts.tags": ["p", "q", "r"],
        "grid.v": [1, 2],
        "words.en.GB": "colour",
        "words.fr": None,
        "maps.k.v": [3],
    }
    fields = [columns.require(df, name, "keep_col") for name in expected]
    selected = df.select(list(map(columns.column_of, fields)))
    assert list(selected.first()) == list(expected.values())
    assert selected.dtypes == [(field.name, field.dataType.simpleString()) for field in fields]
    with pytest.raises(InputError, match=r"no column 'posts\.tag'.*perhaps 'posts\.tags'"):
        columns.require(df, "posts.tag", "label_col")
    with pytest.raises(InputError, match=r"Name one of its fields: 'posts\.tags'"):
        columns.raw_labels(df, "posts", "label_col", None)


@pytest.mark.slow
def test_every_step_of_a_run_reads_fields(cli, records, tmp_path):
    (tmp_path / "food.csv").write_text("child,parent\npear,food\nplum,food\nbread,food\n")
    cli(
        "run",
        taxonomy=tmp_path / "food.csv",
        input=records,
        test_input=records,
        id_col="meta.key",
        label_col="subjects.uri",
        text_col="parts.text",
        weight_col="meta.weight",
        slice_col="meta.shop",
        prediction_col="old.guess",
        confidence_col="old.confidence",
        c=10,
        temperature=0.25,
        output=tmp_path / "out",
    )
    predictions = pd.read_parquet(tmp_path / "out/predict/predictions").sort_values("id")
    assert predictions["meta.shop"].tolist() == list("ab" * 6)
    metrics = pd.read_parquet(tmp_path / "out/evaluate/metrics")
    accuracy = metrics[metrics.metric == "accuracy"].set_index("classifier").value
    assert (accuracy["prediction"], accuracy["old.guess"]) == (1, pytest.approx(1 / 3))

    model = hierspark.load_model(tmp_path / "out/train")
    for rows in (RECORDS[:2], pd.DataFrame(RECORDS[:2])):
        assert list(map(list, model.predict(rows).prediction)) == [["pear"], ["plum"]]


@pytest.mark.portable
def test_mllib_reads_fields_and_adds_no_column_for_them(spark, records):
    df = spark.read.json(str(records))
    labels = {"taxonomy": FOOD, "labelCol": "old.guess"}
    features = ["meta.shop", "meta.key"]
    model = HierarchicalClassifier(**labels, featuresCol=features, c=1, temperature=1).fit(df)
    predicted = model.transform(df)
    assert predicted.columns == [*df.columns, "prediction", "path", "confidence"]
    assert HierarchicalEvaluator(**labels, metricName="accuracy").evaluate(predicted) == 1
    assert model.predict(df.first()) == model.predict(RECORDS[0]) == "pear"
