import pandas as pd
import pytest
from pyspark.sql import functions as F
from support.corpora import MUSIC

import hierspark
from hierspark.spark.evaluation import examples

pytestmark = pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")

RANKINGS = [
    ("jazz", ["jazz", "sport"]),
    ("sport", ["jazz", "polka", "sport"]),
    ("other", [None, "other"]),
    ("vivaldi", []),
]


@pytest.mark.portable
def test_rankings_of_any_form_and_texts_without_ids(spark, monkeypatch):
    monkeypatch.setattr(examples, "_SAMPLE_ROWS", 3)  # so that the last row needs the full search
    entry = "named_struct('node', node, 'probability', 1 / (i + 2))"
    df = (
        spark.createDataFrame(RANKINGS, "label string, array array<string>")
        .coalesce(1)
        .withColumn("top_k", F.expr(f"transform(array, (node, i) -> {entry})"))
        .withColumn("joined", F.array_join("array", "; ", "?"))
        .withColumn("title", F.expr("concat(label, cast(x'ff' AS string), repeat('é', 999))"))
    )
    names = ["array", "top_k", "joined"]
    options = {"prediction_col": names, "label_separator": ";", "text_col": "title"}
    gates = ["top_3_accuracy>=0.75", "top_2_accuracy>=0.75"]
    result = hierspark.evaluate(
        df, MUSIC, ranked=True, confidence_col="top_k.probability", gate=gates, **options
    )
    assert result.gates.value.tolist() == [0.75] * 3 + [0.5] * 3
    assert result.curve.query("coverage > 0").threshold.max() == 0.5
    assert result.unknown_predictions.prediction.tolist() == ["polka", "polka", "?", "polka"]
    for row in result.tables()["confusions"].to_pylist():
        (text,) = row["example_texts"]
        assert text.startswith(f"{row['label']}\ufffdé")
        assert (len(text), text[-1], row["examples"]) == (300, "…", [])
    with pytest.raises(hierspark.InputError, match="Add `ranked`"):
        hierspark.evaluate(df, MUSIC, **options)


@pytest.mark.portable
def test_an_id_with_several_texts_gets_none(spark):
    rows = pd.DataFrame({"key": [1, 2, 2, 3], "title": ["one", "two", "other", "three"]})
    texts = examples.texts_by_id(spark.createDataFrame(rows), "key", ("title", "key"))
    assert examples.look_up_texts(texts, {"1", "2"}) == {"1": b"one | 1"}
