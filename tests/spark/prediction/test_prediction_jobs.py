import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

from hierspark import Taxonomy, decode_scores


def test_someone_elses_scores(cli, spark, shop, tmp_path):
    taxonomy = Taxonomy.read(shop.taxonomy)
    p_label = np.zeros((2, len(taxonomy)))
    p_label[0, taxonomy.index("022")] = p_label[1, taxonomy.index("010")] = 0.9  # 022 has no rows
    pd.DataFrame({"id": [0, 1], "p": list(p_label)}).to_parquet(tmp_path / "p.parquet")
    cli("marginals", **shop.flags, output=tmp_path / "m")
    options = {"scores_col": "p", "scores_kind": "label"}
    flags = {"taxonomy": shop.taxonomy, "input": tmp_path / "p.parquet", **options}
    cli("predict", **flags, marginals=tmp_path / "m", output=tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out/predictions").prediction.tolist() == ["women", "010"]
    rows = decode_scores(spark.read.parquet(str(flags["input"])), taxonomy, **options)
    assert [row.prediction for row in rows.collect()] == ["022", "010"]
    flags["scores_col"] = "id"
    assert "not Spark vectors" in cli("predict", **flags, output=tmp_path / "no", expect=2).err


@pytest.mark.portable
def test_a_column_of_vectors_is_decoded_by_its_classes(spark):
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None), ("a1", "a"), ("a2", "a")])
    rows = [(0, Vectors.dense(0.1, 0.1, 0.8)), (1, Vectors.dense(0.2, 0.4, 0.4))]
    df = spark.createDataFrame(rows, ["id", "probability"])
    decoded = decode_scores(df, taxonomy, scores_col="probability", classes=["b", "a2", "a1"])
    decoded = decoded.orderBy("id").collect()
    assert [row.prediction for row in decoded] == ["a1", "a"]
    assert [row.confidence for row in decoded] == pytest.approx([0.8, 0.8])


@pytest.mark.parametrize("has_id", [True, False])
def test_cross_validation_predicts_each_row_once_without_having_seen_it(
    cli, shop, tmp_path, has_id
):
    rows = pd.read_parquet(shop.train).rename(columns={"id": "key", "label": "truth"})
    rows["old"], is_noise = "men", rows.key % 2 == 0
    rows.loc[is_noise, "text"] = "only" + rows.key[is_noise].astype(str)  # can only be memorised
    rows.to_parquet(tmp_path / "rows.parquet")
    flags = {
        **shop.flags,
        "input": tmp_path / "rows.parquet",
        **({"id_col": "key"} if has_id else {}),
        **{"label_col": "truth", "text_col": "text", "char_ngrams": "none", "c": 10},
        **{"temperature": 0.2, "decode": "most-likely", "folds": 2, "output": tmp_path / "out"},
    }
    assert "nothing" in cli("cross-validate", **flags, slice_col="nothing", expect=2).err
    more = {"prediction_col": "old", "slice_col": "fold", "gate": "prediction:accuracy>=0.9"}
    cli("cross-validate", **flags, **more, expect=3)
    predictions = pd.read_parquet(tmp_path / "out/predictions")
    predictions = predictions.rename(columns={"id": "key", "label": "truth"})
    assert (sorted(predictions.key), set(predictions.fold)) == (list(range(600)), {0, 1})
    right = predictions.prediction == predictions.truth
    assert (
        right[predictions.key % 2 == 0].mean() < 0.4 < 0.7 < right[predictions.key % 2 == 1].mean()
    )
    metrics = pd.read_parquet(tmp_path / "out/metrics").set_index(["classifier", "metric"]).value
    assert metrics["prediction", "accuracy"] == pytest.approx(right.mean())
    assert metrics["old", "accuracy"] == 0
