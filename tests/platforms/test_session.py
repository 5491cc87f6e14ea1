"""What a job does with a session that it finds, and what it sends to the tasks."""

import pickle
import weakref

import numpy as np
import pytest
from pyspark import cloudpickle
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from hierspark import HiersparkError, HiersparkWarning, InputError
from hierspark.spark.runtime.arrow import TaskTable, schema_of
from hierspark.spark.runtime.broadcast import Broadcast
from hierspark.spark.runtime.cluster import Cluster


@pytest.mark.portable
def test_a_running_session_is_used_as_it_is(cli, spark, shop, tmp_path):
    spark.read.parquet(str(shop.test)).createTempView("own_rows")
    before = sorted(spark.sql("SET").collect())
    flags = {"taxonomy": shop.taxonomy, "input": "table:own_rows", "output": tmp_path / "out"}
    finished = cli("marginals", **flags, master="local[7]")
    assert "already running" in finished.err
    assert "200 rows" in finished.out
    assert SparkSession.active() is spark
    assert sorted(spark.sql("SET").collect()) == before
    assert spark.catalog.dropTempView("own_rows")


def test_a_year_month_interval_is_refused_at_any_depth():
    months = T.YearMonthIntervalType()
    for kind in (months, T.ArrayType(schema_of(inner=T.MapType(T.StringType(), months)))):
        with pytest.raises(InputError, match="'term' holds a year-month interval"):
            TaskTable(None, iter, schema_of(id=T.LongType(), term=kind))


def test_a_worker_keeps_small_values_and_only_one_large():
    def in_a_task(key, size):
        sent = cloudpickle.dumps(Broadcast(key, size, lambda: np.zeros(1)))
        return weakref.ref(pickle.loads(sent).get())

    small, large = in_a_task("small", 10), in_a_task("large", 10**9)
    assert in_a_task("small", 10)() is small() is not None
    assert in_a_task("large", 10**9)() is large() is not None
    assert in_a_task("another", 10**9)() is not None
    assert large() is None


def test_a_loop_is_not_restarted_for_ever():
    def lose():
        raise RuntimeError("Checkpoint block rdd_7_0 not found!")

    with pytest.warns(HiersparkWarning), pytest.raises(HiersparkError, match="3 times"):
        Cluster(None).restarting(lose)
    with pytest.raises(ZeroDivisionError):
        Cluster(None).restarting(lambda: 1 / 0)
