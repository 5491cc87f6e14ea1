"""Inputs where only Spark reaches them, and where only its driver does."""

import json
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from support.servers import ROOT, connect_server, environment, run

pytestmark = pytest.mark.slow

# Prints, for each source, its rows or the error.
READER = """
import json, sys
from pyspark.sql import SparkSession
from hierspark.errors import InputError
from hierspark.spark.runtime import arrow
from hierspark.spark.io.sources import read_sources

remote, *sources = sys.argv[1:]
spark = (SparkSession.builder.remote(remote) if remote else SparkSession.builder).getOrCreate()
def read(source):
    try:
        return arrow.collect(read_sources(spark, [source])).sort_by("id").to_pydict()
    except InputError as error:
        return str(error)
print("results:", json.dumps([read(source) for source in sources]))
"""
LIVE = {"id": [3, 4, 5], "day": ["a", "b c:d", "a"]}
EXPECTED = {
    "delta/t": LIVE,
    "plain": {"id": [1], "day": ["a"]},
    "delta/t/day=a": "has files of the Delta table",
    "delta/*/day=a": "has files of the Delta table",
    "delta": "has files of the Delta table",
    "iceberg": "is the root of the Iceberg table",
    "iceberg/data": "has files of the Iceberg table",
    "hudi/a/0.parquet": "has files of the Hudi table",
}


@pytest.fixture
def lake(tmp_path):
    lake = tmp_path / "lake"
    for ids in ([1, 2], [3, 4]):
        rows = pa.table({"id": ids, "day": LIVE["day"][:2]})
        write_deltalake(lake / "delta/t", rows, partition_by=["day"], mode="overwrite")
    DeltaTable(lake / "delta/t").create_checkpoint()
    write_deltalake(lake / "delta/t", pa.table({"id": [5], "day": ["a"]}), mode="append")
    for folder in ("plain/day=a", "iceberg/data", "hudi/a"):
        (lake / folder).mkdir(parents=True)
        pq.write_table(pa.table({"id": [1]}), lake / folder / "0.parquet")
    for marker in ("iceberg/metadata/v1.metadata.json", "hudi/.hoodie/hoodie.properties"):
        (lake / marker).parent.mkdir()
        (lake / marker).write_text("{}")
    (tmp_path / "reader.py").write_text(READER)
    return lake


def check(command, expected, **options):
    printed = run([*command, *expected], timeout=600, **options)
    results = json.loads(printed.partition("results:")[2].partition("\n")[0])
    for result, wanted in zip(results, expected.values(), strict=True):
        assert wanted in result if isinstance(wanted, str) else result == wanted, result


def test_tables_that_only_a_connect_server_reaches(lake, tmp_path):
    DeltaTable.create(lake / "empty", pa.schema({"id": pa.int64()}))
    mount = {"spark.hadoop.fs.viewfs.mounttable.tests.link./data": lake.as_uri()}
    expected = EXPECTED | {"empty": {"id": []}}
    with connect_server(tmp_path, mount) as url:
        check(
            [sys.executable, tmp_path / "reader.py", url],
            {f"viewfs://tests/data/{path}": wanted for path, wanted in expected.items()},
            env=environment(PYTHONPATH=ROOT),
        )


def test_tables_on_s3_and_inputs_that_only_the_driver_sees(hosts, s3, lake, tmp_path):
    s3.upload(lake, "lake")
    expected = {s3.url(f"lake/{path}"): wanted for path, wanted in EXPECTED.items()}
    shutil.copy(lake / "hudi/a/0.parquet", hosts.local_of("driver") / "rows.parquet")
    (hosts.local_of("driver") / "rows.csv").write_text("id,label\n1,a\n")
    for name in ("rows.parquet", "rows.csv"):
        expected[hosts.local / name] = "The executors cannot see"
    command = [*hosts.submit_command(s3.spark_conf), tmp_path / "reader.py", ""]
    check(command, expected, env=environment(), cwd=hosts.shared)
