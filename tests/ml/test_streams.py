"""Predicting a streaming DataFrame."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from support.servers import ROOT

import hierspark
from hierspark.ml import HierarchicalClassifierModel

pytestmark = pytest.mark.slow
MODELS = ROOT / "tests/fixtures/format-1/models"


def test_a_stream_restarts_from_its_checkpoint_with_another_model(spark, shop, tmp_path):
    rows, arriving = pd.read_parquet(shop.test)[["id", "text"]], tmp_path / "arriving"
    arriving.mkdir()

    def catch_up(apply):
        """Start the query anew, and return all that it has ever written."""
        stream = spark.readStream.schema("id long, text string").option("maxFilesPerTrigger", 1)
        predicted = apply(stream.parquet(str(arriving))).select("id", "prediction", "confidence")
        writer = predicted.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
        writer.trigger(availableNow=True).start(str(tmp_path / "predicted")).awaitTermination()
        written = spark.read.parquet(str(tmp_path / "predicted")).collect()
        return pd.DataFrame(sorted(written), columns=predicted.columns)

    def expected(name, part):
        return part.join(hierspark.load_model(MODELS / name).predict(part))[
            ["id", "prediction", "confidence"]
        ]

    first = HierarchicalClassifierModel.load(str(MODELS / "one-vs-rest"))
    rows[:50].to_parquet(arriving / "a.parquet")
    rows[50:100].to_parquet(arriving / "b.parquet")
    before = expected("one-vs-rest", rows[:100])
    assert_frame_equal(catch_up(first.transform), before, check_exact=True)

    # As if it had died after writing its last batch, and before noting that in the checkpoint.
    for commit in (tmp_path / "checkpoint/commits").glob("*1*"):
        commit.unlink()
    rows[100:].to_parquet(arriving / "c.parquet")
    after = catch_up(lambda stream: hierspark.predict(stream, MODELS / "cost-svm"))
    everything = pd.concat([before, expected("cost-svm", rows[100:])])
    assert_frame_equal(after, everything, check_exact=True)
