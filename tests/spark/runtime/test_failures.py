"""Spark's errors are told by their classes and causes, and get the right remedy."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from pyspark.sql import types as T

from hierspark.errors import HiersparkError, InputError
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.cluster import context
from hierspark.spark.runtime.failures import explain, is_lost_checkpoint


@pytest.mark.portable
def test_a_missing_file_is_named_and_a_damaged_one_told_apart(spark, tmp_path):
    file = tmp_path / "my rows.parquet"
    pq.write_table(pa.table({"id": [1]}), file)
    spark.read.parquet(str(file)).createOrReplaceTempView("listed")  # which fixes the listing
    file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(InputError, match=r"damaged.*my rows\.parquet"):
        arrow.collect(spark.table("listed"))
    file.unlink()
    with pytest.raises(InputError, match=r"executors cannot see.*my rows\.parquet") as raised:
        arrow.collect(spark.table("listed"))
    assert "damaged" not in str(raised.value)
    assert raised.value.__cause__ is not None


@pytest.mark.portable
def test_bad_rows_are_told_by_class_whatever_they_hold(spark, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\nNo space left on device,CSV header,3\n")
    with pytest.raises(InputError, match="does not fit its file's columns"):
        arrow.collect(spark.read.csv(str(tmp_path), header=True, mode="FAILFAST"))
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("a,c\n1,2\n")
    with pytest.raises(InputError, match="different headers"):
        arrow.collect(spark.read.csv(str(tmp_path), header=True, enforceSchema=False))
    with pytest.raises(Exception, match="DIVIDE_BY_ZERO") as raised:
        arrow.collect(spark.range(1).selectExpr("raise_error('not a DIVIDE_BY_ZERO')"))
    assert not isinstance(raised.value, HiersparkError)


def failing(spark, fail):
    schema = arrow.schema_of(id=T.LongType())
    return arrow.TaskTable(spark.range(1, numPartitions=1), lambda _: fail(), schema).frame()


@pytest.mark.portable
def test_a_task_gives_its_own_error_and_not_the_cause(spark):
    def wrap():
        raise InputError("line 3: no number") from InputError("no number")

    def fill():
        raise OSError(28, os.strerror(28), "/data/my out/0.parquet")

    with pytest.raises(InputError, match=r"^line 3: no number$"):
        arrow.collect(failing(spark, wrap))
    with pytest.raises(HiersparkError, match=r"^A disk is full at /data/my out/0\.parquet \("):
        arrow.collect(failing(spark, fill))


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (
            "Caused by: java.io.FileNotFoundException: /a b/c (No space left on device)",
            " at /a b/c",
        ),
        ("Caused by: java.nio.file.FileSystemException: /a/b: Disk quota exceeded", " at /a/b"),
        (
            "[TASK_WRITE_FAILED] Task failed while writing rows to file:/a/b.c. SQLSTATE: 58030\n"
            "Caused by: java.io.IOException: No space left on device",
            " at file:/a/b.c",
        ),
        ("Caused by: java.io.IOException: No space left on device", ""),
    ],
)
def test_a_full_disk_is_named_where_spark_names_it(text, place):
    assert str(explain(RuntimeError(f"{text}\n"))).startswith(f"A disk is full{place} (")


@pytest.mark.portable
def test_a_lost_checkpoint_is_recognised(spark):
    if not context(spark):
        pytest.skip("a Connect client cannot drop a checkpoint's blocks")
    frame = spark.range(3).localCheckpoint()
    frame._jdf.logicalPlan().rdd().unpersist(True)
    with pytest.raises(Exception, match="Checkpoint block") as raised:
        arrow.collect(frame)
    assert is_lost_checkpoint(raised.value)


@pytest.mark.portable
def test_a_spark_with_to_arrow_may_take_no_arrow_table(spark, monkeypatch):
    """As on Databricks Runtime 15.4."""
    create = spark.createDataFrame

    def without_arrow(data, *schema):
        assert not isinstance(data, pa.Table)
        return create(data, *schema)

    monkeypatch.setattr(pyspark, "__version__", "3.5.0")
    monkeypatch.setattr(spark, "createDataFrame", without_arrow)
    table = pa.table({"id": [1, None], "path": [["a"], None], "piece": [b"\0", None]})
    assert arrow.collect(arrow.to_frame(spark, table)).to_pydict() == table.to_pydict()
