"""Writing a large table as Parquet, with Spark's writer or directly from the Python tasks."""

import uuid
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.spark import arrow
from hierspark.spark.arrow import Columns, TaskTable
from hierspark.spark.cluster import Cluster
from hierspark.storage.location import ArrowLocation, Location
from hierspark.storage.parquet import write_batches

_SPARK_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"  # lets Spark restore its vectors


def write_with_spark(frame: DataFrame, folder: Location) -> None:
    """Works on any file system that Spark can reach."""
    with arrow.task_errors():
        frame.write.parquet(folder.uri)


def write_directly(cluster: Cluster, table: TaskTable, folder: Location, scratch: Location) -> int:
    """Let each task write its own file, several times faster for arrays; returns the rows.

    Attempts write to `scratch` under unique names, and the driver moves into `folder` only the
    files that Spark reports from successful ones. So retries and speculation double nothing.
    """
    attempts = _shared_folder(cluster, scratch / f"attempts-{uuid.uuid4().hex}")
    task, schema = table.task, table.schema

    def write(batches: Iterator[Columns]) -> Iterator[Columns]:
        file = attempts / f"{uuid.uuid4().hex}.parquet"
        if rows := _write_file(task(batches), schema, file):
            yield [pa.array([file.name]), pa.array([rows])]

    report = arrow.schema_of(file=T.StringType(), rows=T.LongType())
    written = arrow.collect(TaskTable(table.source, write, report).frame())
    for number, name in enumerate(written["file"].to_pylist()):
        (attempts / name).rename(folder / f"part-{number:05d}.parquet")
    return sum(written["rows"].to_pylist())


def _write_file(batches: Iterable[Columns], schema: T.StructType, file: ArrowLocation) -> int:
    metadata = {_SPARK_SCHEMA: schema.json()}
    named = (pa.record_batch(list(each), schema.names, metadata=metadata) for each in batches)
    filled = (batch for batch in named if batch.num_rows)
    if (first := next(filled, None)) is None:
        return 0
    with file.create() as sink:
        return write_batches(sink, first, filled)


def _shared_folder(cluster: Cluster, folder: Location) -> ArrowLocation:
    """Make `folder`, and prove that the executors see it."""
    shared = folder if isinstance(folder, ArrowLocation) else ArrowLocation.of(folder.uri)
    marker = shared / "_marker"
    marker.write(b"")
    if cluster.is_local:
        return shared
    probes = TaskTable(
        cluster.spark.range(cluster.cores, numPartitions=cluster.cores),
        lambda batches: ([pa.array([marker.exists()])] for _ in batches),
        arrow.schema_of(found=T.BooleanType()),
    )
    if not all(arrow.collect(probes.frame())["found"].to_pylist()):
        raise InputError(
            "--writer direct needs storage that the driver and all executors share, and some "
            "executors cannot see the folder of --output. Use --writer spark, or a shared path."
        )
    return shared
