import numpy as np
import pandas as pd
import pytest

from hierspark import Taxonomy, decode_scores


def test_someone_elses_scores(cli, spark, shop, tmp_path):
    taxonomy = Taxonomy.read(shop.taxonomy)
    own = np.zeros((2, len(taxonomy)))
    own[0, taxonomy.index("022")] = own[1, taxonomy.index("010")] = 0.9  # 022 has no rows
    pd.DataFrame({"id": [0, 1], "p": list(own)}).to_parquet(tmp_path / "p.parquet")
    cli("marginals", **shop.flags, output=tmp_path / "m")
    how = {"scores_col": "p", "scores_kind": "label"}
    flags = {"taxonomy": shop.taxonomy, "input": tmp_path / "p.parquet", **how}
    cli("predict", **flags, marginals=tmp_path / "m", output=tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out/predictions").prediction.tolist() == ["women", "010"]
    rows = decode_scores(spark.read.parquet(str(flags["input"])), taxonomy, **how)
    assert [row.prediction for row in rows.collect()] == ["022", "010"]
    flags["scores_col"] = "id"
    assert "not Spark vectors" in cli("predict", **flags, output=tmp_path / "no", expect=2).err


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
    found = pd.read_parquet(tmp_path / "out/predictions")
    found = found.rename(columns={"id": "key", "label": "truth"})
    assert (sorted(found.key), set(found.fold)) == (list(range(600)), {0, 1})
    right = found.prediction == found.truth
    assert right[found.key % 2 == 0].mean() < 0.4 < 0.7 < right[found.key % 2 == 1].mean()
    metrics = pd.read_parquet(tmp_path / "out/metrics").set_index(["classifier", "metric"]).value
    assert metrics["prediction", "accuracy"] == pytest.approx(right.mean())
    assert metrics["old", "accuracy"] == 0
