"""Delta tables give their live rows, and no table's files are read as plain Parquet."""

import datetime as dt
import json
import shutil
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.io.location import ArrowLocation
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.spark.io.small_sources import fetch
from hierspark.spark.io.sources import read_sources
from hierspark.taxonomy.readers.table_formats import read_local_table


def rows(spark, source):
    return sorted(map(tuple, read_sources(spark, [str(source)]).collect()))


def overwritten(root):
    """A partitioned Delta table whose live rows are (3, a) and (4, b)."""
    for ids in ([1, 2], [3, 4]):
        table = pa.table({"id": ids, "day": ["a", "b"]})
        write_deltalake(root, table, partition_by=["day"], mode="overwrite")
    return root


def plain(file, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns or {"id": [1]}), file)
    return file


def commit(root, *actions):
    version = len(list(root.glob("_delta_log/*.json")))
    (root / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def add(path, **fields):
    return {
        "add": {"path": path, "partitionValues": {}, "size": 1, "modificationTime": 1}
        | {"dataChange": True, **fields}
    }


@pytest.mark.portable
def test_partition_values_keep_their_types_and_characters(spark, tmp_path):
    moment = dt.datetime(2026, 1, 31, 1, 2, 3, 4)
    columns = {
        "the.text": ["a b/c%20:é+[1]*", None, "007"],
        "day": [moment.date(), None, dt.date(1999, 1, 1)],
        "number": pa.array([-1, None, 7], pa.int32()),
        "price": [Decimal("1.50"), None, Decimal("0.00")],
        "flag": [True, None, False],
        "local": [moment, None, moment],
        "moment": pa.array([moment, None, moment], pa.timestamp("us", "UTC")),
    }
    table = pa.table({"id": [1, 2, 3], **columns})
    write_deltalake(tmp_path / "t", table, partition_by=list(columns))
    root = (tmp_path / "t").rename(tmp_path / "my table [1] 100%")
    df = read_sources(spark, [str(root)])
    assert df.schema.simpleString() == (
        "struct<id:bigint,the.text:string,day:date,number:int,price:decimal(3,2),flag:boolean,"
        "local:timestamp_ntz,moment:timestamp>"
    )
    read = df.withColumn("moment", F.unix_micros("moment")).orderBy("id").collect()
    expected = table.set_column(7, "moment", table["moment"].cast(pa.int64()))
    assert [row.asDict() for row in read] == expected.to_pylist()


def test_the_current_version_after_a_checkpoint_and_a_new_column(spark, tmp_path):
    root = overwritten(tmp_path / "t")
    DeltaTable(root).create_checkpoint()
    (root / f"_delta_log/{0:020}.json").unlink()
    later = pa.table({"id": [5, 6], "day": ["a", "c"], "note": ["x", "y"]})
    write_deltalake(root, later, mode="append", schema_mode="merge")
    DeltaTable(root).delete("id = 6")
    # A checkpoint that is still being written.
    (root / f"_delta_log/{3:020}.checkpoint.{1:010}.{2:010}.parquet").write_bytes(b"")
    assert rows(spark, root) == [(3, "a", None), (4, "b", None), (5, "a", "x")]
    (root / f"_delta_log/{2:020}.json").unlink()
    with pytest.raises(InputError, match="lacks version 2"):
        rows(spark, root)


@pytest.mark.portable
def test_files_of_one_name_and_files_outside_the_folder(spark, tmp_path):
    root = tmp_path / "t"
    DeltaTable.create(root, pa.schema({"id": pa.int64(), "p": pa.string()}), partition_by=["p"])
    assert read_sources(spark, [str(root)]).columns == ["id", "p"]
    assert rows(spark, root) == []
    plain(root / "é +%20/0.parquet", id=[1])
    outside = plain(tmp_path / "p=wrong/0.parquet", id=[2])
    commit(
        root,
        add("%C3%A9%20+%2520/0.parquet", partitionValues={"p": "in"}),
        add(outside.as_uri(), partitionValues={"p": "out"}),
    )
    assert rows(spark, root) == [(1, "in"), (2, "out")]
    with pytest.raises(InputError, match="outside its folder"):
        read_local_table(root)


@pytest.mark.portable
def test_mapped_columns_get_their_logical_names(spark, tmp_path):
    table = pa.table({"Product ID": [1, 2], "p": ["a", "b"], "s": [[{"k": 1}], None]})
    mapped = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path, table, partition_by=["p"], configuration=mapped)
    read = read_sources(spark, [str(tmp_path)]).orderBy("p").collect()
    assert [row.asDict(recursive=True) for row in read] == table.to_pylist()
    assert sorted(read_local_table(tmp_path).to_pylist(), key=str) == table.to_pylist()


def test_deletion_vectors_and_unknown_features_are_refused(spark, tmp_path):
    vectors = {"delta.enableDeletionVectors": "true"}
    write_deltalake(tmp_path, pa.table({"id": [1, 2]}), configuration=vectors)
    if "deletion_vector" in DeltaTable(tmp_path).get_add_actions().column_names:
        assert rows(spark, tmp_path) == [(1,), (2,)]
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": 34}
    plain(tmp_path / "more.parquet")
    commit(tmp_path, add("more.parquet", deletionVector=vector | {"cardinality": 1}))
    with pytest.raises(InputError, match=r"deletion vectors.*connector"):
        rows(spark, tmp_path)
    with pytest.raises(InputError, match="connector"):
        read_local_table(tmp_path)
    features = {"readerFeatures": ["typeWidening"], "writerFeatures": ["typeWidening"]}
    commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features})
    with pytest.raises(InputError, match=r"(?s)[tT]ypeWidening.*connector"):
        rows(spark, tmp_path)


def test_the_connector_comes_first_and_then_the_extra_is_named(spark, tmp_path, monkeypatch):
    root = overwritten(tmp_path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"hierspark\[delta\].*connector"):
        rows(spark, root)
    reader = type(spark.read)
    original = reader.format

    class Connector:
        def load(self, path):
            assert path.endswith(str(root))
            return spark.range(1)

    monkeypatch.setattr(
        reader,
        "format",
        lambda self, name: Connector() if name == "delta" else original(self, name),
    )
    assert rows(spark, root) == [(0,)]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    lake = tmp_path_factory.mktemp("lake")
    overwritten(lake / "delta/t")
    shutil.copytree(lake / "delta/t", lake / "regions/region=eu")
    plain(lake / "iceberg/t/data/day=a/0.parquet")
    plain(lake / "hudi/t/day=a/0.parquet")
    for marker in ("iceberg/t/metadata/v1.metadata.json", "hudi/t/.hoodie/hoodie.properties"):
        (lake / marker).parent.mkdir()
        (lake / marker).write_text("{}")
    return lake


@pytest.mark.parametrize(
    ("source", "root"),
    [
        ("delta/t/day=a", "Delta table {}/delta/t"),
        ("delta/t/*/*.parquet", "Delta table {}/delta/t"),
        ("delta", "Delta table {}/delta/t"),
        ("d*/t/day=a", "Delta table {}/delta/t"),
        ("{delta/t,none}/day=a", "Delta table {}/delta/t"),
        ("regions", "Delta table {}/regions/region=eu"),
        ("iceberg/t", "Iceberg table {}/iceberg/t"),
        ("iceberg/t/data", "Iceberg table {}/iceberg/t"),
        ("iceberg/t/data/day=a/0.parquet", "Iceberg table {}/iceberg/t"),
        ("iceberg/*/data", "Iceberg table {}/iceberg/t"),
        ("hudi/t", "Hudi table {}/hudi/t"),
        ("hudi/t/day=a", "Hudi table {}/hudi/t"),
        ("hudi", "Hudi table {}/hudi/t"),
    ],
)
def test_a_tables_files_are_not_plain_parquet(spark, lake, source, root):
    readers = [
        lambda path: rows(spark, path),
        lambda path: fetch(spark, str(path), TaxonomyOptions()),
    ]
    if "/" in source and (lake / source).exists():
        readers.append(read_local_table)
    for read in readers:
        with pytest.raises(InputError, match=rf"{root.format(lake)}\. .*table:NAME"):
            read(lake / source)


@pytest.mark.portable
def test_small_tables_give_their_live_rows(spark, lake):
    root = lake / "delta/t"
    for table in fetch(spark, str(root), TaxonomyOptions()), read_local_table(root):
        assert table.sort_by("id").to_pydict() == {"id": [3, 4], "day": ["a", "b"]}


def test_plain_files_near_tables_are_read(spark, tmp_path, monkeypatch):
    note = overwritten(tmp_path / "t") / "labels.csv"
    note.write_text("id,label\n1,a\n")
    assert rows(spark, note) == [("1", "a")]
    assert read_local_table(note) is None
    plain(tmp_path / "metadata/0.parquet")
    plain(tmp_path / "rows/day=a/0.parquet")
    exists = ArrowLocation.exists

    def only_the_input(location):
        if "rows" not in location.path:
            raise PermissionError(location.path)
        return exists(location)

    assert rows(spark, tmp_path / "metadata") == [(1,)]
    monkeypatch.setattr(ArrowLocation, "exists", only_the_input)
    assert rows(spark, tmp_path / "rows") == [(1, "a")]


def test_deleted_rows_do_not_pass_a_gate(cli, tmp_path):
    (tmp_path / "tree.csv").write_text("child,parent\na,root\nb,root\n")
    for predictions in (["a", "b"], ["a", "a"]):
        scored = pa.table({"label": ["a", "b"], "prediction": predictions})
        write_deltalake(tmp_path / "t", scored, partition_by=["label"], mode="overwrite")
    flags = {"taxonomy": tmp_path / "tree.csv", "gate": "accuracy>=0.7"}
    cli("evaluate", **flags, input=tmp_path / "t", output=tmp_path / "all", expect=3)
    cli("evaluate", **flags, input=tmp_path / "t/label=a", output=tmp_path / "part", expect=2)
