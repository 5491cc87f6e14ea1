"""Large texts in Spark: trained on and predicted below the limit, and refused above it."""

import json

import pytest
from pyspark.sql import functions as F

import hierspark
from hierspark import InputError, Taxonomy
from hierspark.features.text_limits import MAX_TEXT_BYTES
from hierspark.ml import HierarchicalClassifier
from hierspark.spark.features import text_size
from hierspark.spark.io.sources import read_sources
from hierspark.spark.runtime.cluster import Cluster

TAXONOMY = Taxonomy.from_edges([("music", None), ("sport", None)])
TOO_LONG = "'body' holds a text of more than 64 MB, which is the limit"


def rows(spark, n_bytes):
    """Two short texts, and one of `n_bytes` about sport."""
    cells = [
        (0, "jazz ", 1, "music"),
        (1, "goal ", 1, "sport"),
        (2, "goal ", n_bytes // 5, "sport"),
    ]
    df = spark.createDataFrame(cells, "id int, word string, n int, label string")
    return df.select("id", "label", F.expr("repeat(word, n)").alias("body"))


@pytest.mark.portable
def test_training_refuses_a_text_over_the_limit(spark):
    with pytest.raises(InputError, match=rf"{TOO_LONG}.* octet_length\(`body`\) <= 64000000\.$"):
        hierspark.train(rows(spark, MAX_TEXT_BYTES + 5), TAXONOMY, text_col="body")


@pytest.mark.portable
def test_batches_shrink_until_the_cluster_is_closed(spark):
    def largest_batch():
        def count(batches):
            for batch in batches:
                yield batch.from_pydict({"rows": [batch.num_rows]})

        return max(spark.range(0, 50, 1, 1).mapInArrow(count, "rows long").collect())[0]

    with Cluster(spark).briefly() as cluster:
        text_size.shrink_batches(cluster, row_bytes=10**7)
        text_size.shrink_batches(cluster, row_bytes=10)
        assert largest_batch() == 4
    assert largest_batch() == 50


@pytest.mark.slow
def test_a_text_at_the_limit_works_everywhere_and_a_longer_one_nowhere(spark, cli, tmp_path):
    longest, too_long = rows(spark, MAX_TEXT_BYTES), rows(spark, MAX_TEXT_BYTES + 5)
    stage = HierarchicalClassifier(taxonomy=TAXONOMY, textCol="body").fit(longest)
    predicted = stage.transform(longest).select("label", "prediction").collect()
    assert [row.prediction for row in predicted] == ["music", "sport", "sport"]
    assert "goal" in set(stage.local.explain("goal " * (MAX_TEXT_BYTES // 5), 20).feature)

    with pytest.raises(Exception, match=TOO_LONG):  # Spark's own, since the result is lazy
        stage.transform(too_long).select("prediction").collect()
    for method, row in (stage.local.predict, ["x" * 10**8]), (stage.local.explain, "x" * 10**8):
        with pytest.raises(InputError, match="more than 64 MB"):
            method(row)

    stage.local.save(tmp_path / "model")
    too_long.write.parquet(str(tmp_path / "rows"))
    flags = {"model": tmp_path / "model", "input": tmp_path / "rows", "output": tmp_path / "out"}
    assert TOO_LONG in cli("predict", **flags, expect=2).err
    assert "2 rows" in cli("predict", **flags, where="octet_length(`body`) <= 64000000").out


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["{}\n", "[\n{}\n]"])
def test_json_may_hold_a_text_beyond_the_default_limit_of_its_parser(spark, tmp_path, layout):
    (tmp_path / "rows.json").write_text(layout.format(json.dumps({"body": "x" * 21_000_000})))
    df = read_sources(spark, [str(tmp_path / "rows.json")])
    assert text_size.text_bytes(df) == 21_000_000
