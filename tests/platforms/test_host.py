"""A call leaves its process, its workers and its session as it found them."""

import csv
import gc
import os
import subprocess
import sys

import pytest
from support.servers import environment

import hierspark
from hierspark.io.csv_rows import read_part
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import TextPart
from hierspark.ml import HierarchicalClassifier
from hierspark.spark.runtime import reduction, worker


def test_long_cells_are_read_and_the_csv_limit_is_kept():
    limit = csv.field_size_limit()
    text = "x" * (limit + 1)
    part = TextPart.whole(f"id,text\n1,a\n2,{text}\n".encode(), "a.csv")
    batches = read_part(part, ["id", "text"], ReadOptions())
    assert next(batches)[1].to_pylist() == ["a", text]
    assert csv.field_size_limit() == limit


def test_a_shared_worker_hides_nothing_from_the_garbage_collector():
    frozen = gc.get_freeze_count()
    worker.settle_imports()
    worker.release_memory()
    assert gc.get_freeze_count() == frozen


@pytest.mark.slow
def test_the_functions_leave_nothing_in_the_session(spark, shop, monkeypatch):
    if os.environ.get("HIERSPARK_TEST_SPARK") == "connect":
        pytest.skip("a Connect client cannot list the cache")

    def state():
        cached = set(spark.sparkContext._jsc.getPersistentRDDs())
        return cached, spark.catalog.listTables(), spark.conf.getAll, dict(os.environ)

    monkeypatch.setattr(reduction, "MAX_ENTRIES_ON_DRIVER", 2)  # so that the counts are cached too
    rows, taxonomy = spark.read.parquet(str(shop.test)), hierspark.Taxonomy.read(shop.taxonomy)
    cached, *rest = state()
    results = [
        hierspark.label_marginals(rows, taxonomy),
        hierspark.cost_matrix(rows, taxonomy),
        hierspark.cost_matrix(rows, taxonomy, layout="label"),
    ]
    assert all(result.count() for result in results)
    hierspark.evaluate(rows, taxonomy, prediction_col="label")
    HierarchicalClassifier(taxonomy=taxonomy, textCol="text").fit(rows)
    now_cached, *now = state()
    assert now_cached <= cached
    assert now == rest


OWN_SESSION = """
import gc, os
from hierspark.spark.runtime.session import spark_session
from hierspark.spark.runtime.worker import settle_imports

def frozen(_):
    before = gc.get_freeze_count()
    settle_imports()
    return gc.get_freeze_count() > before

with spark_session("own", "local[1]", None) as spark:
    assert spark.sparkContext.range(1).map(frozen).collect() == [True]
assert not {"PYSPARK_PYTHON", "SPARK_LOCAL_IP"} & os.environ.keys()
"""


@pytest.mark.slow
def test_a_job_settles_its_own_workers_and_restores_the_environment(tmp_path):
    variables = environment()
    del variables["PYSPARK_PYTHON"], variables["SPARK_LOCAL_IP"]
    subprocess.run([sys.executable, "-c", OWN_SESSION], env=variables, cwd=tmp_path, check=True)
