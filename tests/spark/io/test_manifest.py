"""``run.json`` accounts for every file and row, and hierspark's readers obey it."""

import json
import shutil
import zlib
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from support.drivers import contents
from support.servers import ROOT

import hierspark
from hierspark import InputError, load_costs, load_model
from hierspark.cli.main import run_command
from hierspark.spark.io import stored_tables, writers
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime.arrow import TaskTable

WRITERS = ["direct", "spark"]


@pytest.fixture(scope="module")
def finished(spark, shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    flags = shop.flags | {"test-input": shop.test, "output": folder, "text-col": "text"}
    flags |= {"c": 1, "temperature": 0.25, "char-ngrams": "none"}
    assert run_command(["run", *(f"--{name}={value}" for name, value in flags.items())]) == 0
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def assert_manifest_is_true(output):
    record, files = json.loads((output / "run.json").read_text()), contents(output)
    assert record["files"] == list(record["manifest"])
    assert record["manifest"] == {
        name: {
            "bytes": len(data),
            "rows": pq.read_metadata(output / name).num_rows if name.endswith("parquet") else None,
            "crc32": zlib.crc32(data),
        }
        for name, data in files.items()
        if name != "run.json" and not name.endswith(".crc")
    }


def flip_a_bit(file, at=None):
    data = bytearray(file.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 1
    file.write_bytes(data)


def test_a_run_and_each_step_list_their_files(run):
    for folder in (run, *filter(lambda path: path.is_dir(), run.iterdir())):
        assert_manifest_is_true(folder)


@pytest.mark.portable
@pytest.mark.parametrize("writer", WRITERS)
def test_every_type_survives_and_every_row_is_listed(cli, spark, shop, tmp_path, writer):
    values = {
        "`a b` timestamp": datetime(2020, 1, 2, 3, 4, 5, 6),
        "plain timestamp_ntz": datetime(2020, 1, 2),
        "day date": date(1999, 12, 31),
        "span interval day to second": timedelta(days=1, seconds=2),
        "price decimal(20,2)": Decimal("-1.25"),
        "tiny tinyint": -3,
        "raw binary": bytearray(b"\xff1\n" * 200_000),
        "tags map<string,array<int>>": {"k": [1, None]},
        "pair struct<x:float,y:string>": (0.5, "é"),
    }
    labels = [*pd.read_parquet(shop.train).label[:3], "unknown"]
    rows = spark.createDataFrame(
        [(at, label, *values.values()) for at, label in enumerate(labels)],
        ", ".join(["id long", "label string", *values]),
    )
    rows.write.parquet(str(tmp_path / "rows"))
    kept, out = rows.columns[2:], tmp_path / "out"
    flags = {"taxonomy": shop.taxonomy, "input": tmp_path / "rows", "on_invalid": "skip"}
    cli("cost-matrix", **flags, keep_col=kept, writer=writer, output=out)
    assert_manifest_is_true(out)
    costs, rejected = (spark.read.parquet(str(out / name)) for name in ("costs", "rejected"))
    both = costs.select(rows.columns).union(rejected.select(rows.columns))
    assert_df_equality(both.orderBy("id"), rows, ignore_nullable=True)


def test_rejected_rows_keep_a_type_that_python_cannot_hold(cli, spark, shop, tmp_path):
    rows = spark.read.parquet(str(shop.test)).selectExpr(
        "if(id = (select min(id) from parquet.`" + str(shop.test) + "`), null, label) as label",
        "interval 14 months as term",
    )
    rows.write.parquet(str(tmp_path / "rows"))
    out = tmp_path / "out"
    cli("marginals", taxonomy=shop.taxonomy, input=tmp_path / "rows", on_invalid="skip", output=out)
    rejected = spark.read.parquet(str(out / "rejected")).selectExpr("cast(term as int)")
    assert [row[0] for row in rejected.collect()] == [14]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_file_is_followed_by_another(cli, shop, finished, tmp_path, monkeypatch, writer):
    for name, value in {"_FILE_BYTES": 1, "_RECORD_BYTES": 100, "_RECORDS_IN_A_FILE": 5}.items():
        monkeypatch.setattr(writers, name, value)
    monkeypatch.setattr("hierspark.spark.costs.matrix._ENTRIES_IN_A_BATCH", 2000)
    cli("cost-matrix", **shop.flags, writer=writer, output=tmp_path / "out")
    assert len(list((tmp_path / "out/costs").iterdir())) > 2
    assert_manifest_is_true(tmp_path / "out")
    expected = load_costs(finished / "cost-matrix").costs
    np.testing.assert_array_equal(load_costs(tmp_path / "out").costs, expected)


@pytest.mark.parametrize("writer", WRITERS)
def test_lost_rows_are_never_published(cli, shop, finished, tmp_path, monkeypatch, writer):
    whole = Predictor.table

    def short(*arguments):
        table = whole(*arguments)
        return TaskTable(table.source.limit(150), table.task, table.schema)

    monkeypatch.setattr(Predictor, "table", short)
    flags = {"model": finished / "train", "input": shop.test, "writer": writer}
    failed = cli("predict", **flags, output=tmp_path / "out", expect=2)
    assert "200 rows were read for predictions/ and 150 written" in failed.err
    assert not list(tmp_path.iterdir())


def test_a_file_that_was_never_committed_is_not_read(cli, shop, run, tmp_path):
    for table in ("cost-matrix/costs", "predict/predictions"):
        shutil.copy(next((run / table).glob("*.parquet")), run / table / "part-9-stray.parquet")
    assert len(load_costs(run / "cost-matrix").ids) == 600
    flags = {"taxonomy": shop.taxonomy, "input": run / "predict/predictions"}
    counted = cli("marginals", **flags, output=tmp_path / "out")
    assert "Counted 200 rows" in counted.out
    assert "'part-9-stray.parquet', which its job did not write" in counted.err
    flags["input"] = run / "*/predictions/*.parquet"
    assert "part-9-stray" in cli("marginals", **flags, output=tmp_path / "glob", expect=2).err
    (run / "predict/predictions/part-9-stray.parquet").unlink()
    assert "Counted 200 rows" in cli("marginals", **flags, output=tmp_path / "glob").out


def test_an_older_output_that_lists_a_stray_file_is_refused(tmp_path):
    old = shutil.copytree(ROOT / "tests/fixtures/format-1/costs/dense", tmp_path / "old")
    rows = len(load_costs(old).ids)
    shutil.copy(old / "costs/part-00000.parquet", old / "costs/stray.parquet")
    assert len(load_costs(old).ids) == rows
    record = json.loads((old / "run.json").read_text())
    record["files"].append("costs/stray.parquet")
    (old / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=f"has {2 * rows} rows, but its job read {rows}"):
        load_costs(old)


def test_any_flipped_bit_in_a_model_is_refused(run):
    random = np.random.default_rng(0)
    for name in json.loads((run / "train/run.json").read_text())["files"]:
        file = run / "train" / name
        for at in random.integers(file.stat().st_size, size=5):
            flip_a_bit(file, at)
            with pytest.raises(InputError, match=f"{name} is damaged"):
                load_model(run / "train")
            flip_a_bit(file, at)


@pytest.mark.parametrize("driver_bytes", [0, 2**30])
def test_spark_refuses_a_damaged_table(cli, shop, run, tmp_path, monkeypatch, driver_bytes):
    monkeypatch.setattr(stored_tables, "_MAX_DRIVER_BYTES", driver_bytes)
    file = next((run / "predict/predictions").glob("*.parquet"))
    flags = {"taxonomy": shop.taxonomy, "input": file.parent, "output": tmp_path / "out"}
    flip_a_bit(file)
    assert f"{file} is damaged (its checksum" in cli("evaluate", **flags, expect=2).err
    file.write_bytes(b"PAR1")
    assert f"{file} is damaged (4 bytes" in cli("evaluate", **flags, expect=2).err
    file.unlink()
    assert f"has lost the file {file.name}" in cli("evaluate", **flags, expect=2).err


@pytest.mark.portable
def test_an_input_behind_a_table_view_or_frame_is_never_deleted(cli, spark, shop, tmp_path):
    out = tmp_path / "a b%41"
    cli("cost-matrix", **shop.flags, output=out)
    before, costs = contents(out), spark.read.parquet(str(out / "costs"))
    costs.where("id > 5").createOrReplaceTempView("costs_view")
    spark.sql(f"CREATE TABLE costs_table USING parquet OPTIONS (path '{out}/costs')")
    try:
        for source in ("table:costs_view", "table:costs_table", f"file://{out}/costs/*"):
            flags = {"taxonomy": shop.taxonomy, "input": source, "output": out, "overwrite": True}
            assert "lies in --output" in cli("marginals", **flags, expect=2).err
    finally:
        spark.sql("DROP TABLE costs_table")
    result = hierspark.evaluate(
        costs, hierspark.Taxonomy.read(shop.taxonomy), prediction_col="label"
    )
    with pytest.raises(InputError, match="lies in `output`"):
        result.write(out, overwrite=True)
    assert contents(out) == before


def test_an_input_behind_a_cache_is_never_deleted(cli, spark, shop, tmp_path):
    out = tmp_path / ("long" * 30)
    cli("cost-matrix", **shop.flags, output=out)
    cached = spark.read.parquet(str(out / "costs")).where("id > 5").cache()
    cached.createOrReplaceTempView("cached_costs")
    flags = {"taxonomy": shop.taxonomy, "input": "table:cached_costs", "overwrite": True}
    assert "lies in --output" in cli("marginals", **flags, output=out, expect=2).err
    assert spark.catalog.dropTempView("cached_costs")
