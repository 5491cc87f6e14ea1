"""Writing a large table: each task encodes Parquet files, and reports their manifest entries.

A task sends the bytes straight to storage where Arrow reaches it. Elsewhere it hands them to
Spark, whose text writer stores them with Spark's own credentials and committer. Both are several
times faster on arrays than Spark's Parquet writer.

Only the files that successful attempts report are published, so a retry doubles nothing.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import pyarrow as pa
import pyspark
from pyspark import TaskContext
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import HiersparkError, InputError
from hierspark.io.location import Location
from hierspark.io.manifest import FileEntry, Manifest, crc32, describe
from hierspark.io.parquet import BatchWriter
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import context

_SPARK_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"  # lets Spark restore its vectors
# A file ends with the batch that takes it past its size. Spark's stay below the 64 MB from which
# S3A uploads in parts, since some stores then refuse its rename.
_FILE_BYTES = 120 << 20
_RECORD_BYTES, _RECORDS_IN_A_FILE = 1 << 18, 112  # the JVM allocates larger records slowly
_LAST_BYTE = "1"  # of every Parquet file, which ends in "PAR1"
_THREADS = 8
_TEXT_OPTIONS = {
    "lineSep": _LAST_BYTE,
    "compression": "none",
    # One rename for each file, not two. That is safe here, since only reported files are taken.
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
}


def write_directly(table: TaskTable, folder: Location, scratch: Location) -> Manifest:
    """Let the tasks write `table` into `folder`, through Arrow."""
    # A folder that is published by renaming must be out of reach of a straggling attempt.
    attempts = scratch / f"attempts-{uuid.uuid4().hex}" if folder.renames_atomically else folder
    opener, task, schema = attempts.for_tasks(), table.task, table.schema
    assert opener is not None
    (marker := attempts / "_marker").write(b"")

    def write(batches: Iterator[Columns]) -> Iterator[Columns]:
        encoded = _record_batches(task(batches), schema)
        for number, first in enumerate(encoded):
            file = opener() / _part_name(_partition(), number)
            try:
                with file.create() as stream:
                    encoder = _Encoder(stream.write, first.schema)
                    for batch in chain([first], encoded):
                        if encoder.add(batch) >= _FILE_BYTES:
                            break
                    entry = encoder.close()
            except FileNotFoundError as error:
                raise _unseen(folder_name) from error
            except OSError as error:
                raise HiersparkError(str(error)) from error
            yield [pa.array([json.dumps([file.name, entry])])]

    folder_name = str(folder)
    reports = TaskTable(table.source, write, arrow.schema_of(report=T.StringType()))
    manifest = dict(sorted(map(json.loads, arrow.collect(reports.frame())["report"].to_pylist())))
    marker.delete()
    _collect_files(attempts, {name: name for name in manifest}, folder, manifest)
    return manifest


def write_through_spark(table: TaskTable, folder: Location, scratch: Location) -> Manifest:
    """Let Spark write the files that the tasks encode, and then give them their names.

    The text writer puts a separator after each record. So a task cuts its file at bytes that equal
    the separator and leaves those out, and the writer puts the same file together again. Spark
    starts a new file after a fixed number of records, so each but a task's last has just as many.
    """
    if not context(table.source.sparkSession) and pyspark.__version__.startswith("3."):
        return write_with_spark(table.frame(), folder)  # that client cannot observe
    task, schema, separator = table.task, table.schema, _LAST_BYTE.encode()
    step, cuts_in_a_file = _RECORD_BYTES, _RECORDS_IN_A_FILE - 1

    def hand_over(batches: Iterator[Columns]) -> Iterator[Columns]:
        encoded = _record_batches(task(batches), schema)
        for number, first in enumerate(encoded):
            pending, cuts = bytearray(), cuts_in_a_file
            encoder = _Encoder(pending.extend, first.schema)
            for batch in chain([first], encoded):
                encoder.add(batch)
                start = 0
                while cuts and (end := pending.find(separator, start + step)) >= 0:
                    yield _record(pending[start:end])
                    start, cuts = end + 1, cuts - 1
                del pending[:start]
                if not cuts:
                    break
            entry = encoder.close()
            yield _record(pending[:-1], json.dumps([_partition(), number, entry]))

    records = arrow.schema_of(record=T.StringType(), report=T.StringType())
    attempts, observation = scratch / f"attempts-{uuid.uuid4().hex}", Observation()
    observed = TaskTable(table.source, hand_over, records).frame()
    reports = F.concat_ws("\n", F.collect_list("report"))  # Spark 3.5 cannot return a list
    observed = observed.observe(observation, reports.alias("reports"))
    with arrow.task_errors():
        writer = observed.select("record").write.option("maxRecordsPerFile", _RECORDS_IN_A_FILE)
        writer.options(**_TEXT_OPTIONS).text(attempts.uri)

    parts = (re.fullmatch(r"part-(\d+)-.*-c(\d+)\.txt", name) for name in attempts.names() or [])
    written = {(int(part[1]), int(part[2])): part[0] for part in parts if part}
    manifest, sources = {}, {}
    for partition, number, entry in sorted(
        map(json.loads, observation.get["reports"].splitlines())
    ):
        name = _part_name(partition, number)
        manifest[name], sources[name] = entry, written.get((partition, number), name)
    _collect_files(attempts, sources, folder, manifest)
    return manifest


def write_with_spark(frame: DataFrame, folder: Location) -> Manifest:
    """Spark's Parquet writer, for what cannot be written otherwise. The driver reads the files."""
    earlier = folder.names() or []
    with arrow.task_errors():
        frame.write.parquet(folder.uri, mode="append")
    parts = (name for name in folder.names() or [] if name.endswith(".parquet"))
    return {name: describe(folder / name) for name in parts if name not in earlier}


class _Encoder:
    """Encodes batches as a Parquet file, passes the bytes to `send`, and sums them up."""

    closed = False  # pyarrow asks

    def __init__(self, send: Callable[[Any], object], schema: pa.Schema) -> None:
        self._send, self._bytes, self._rows, self._crc32 = send, 0, 0, 0
        self._writer = BatchWriter(self, schema)

    def add(self, batch: pa.RecordBatch) -> int:
        """Encode a batch, and return the size of the file so far."""
        self._writer.write(batch)
        self._rows += batch.num_rows
        return self._bytes

    def close(self) -> FileEntry:
        """End the file."""
        self._writer.close()
        return FileEntry(bytes=self._bytes, rows=self._rows, crc32=self._crc32)

    def write(self, data: Any) -> None:
        self._bytes += len(data)
        self._crc32 = crc32(data, self._crc32)
        self._send(data)

    def tell(self) -> int:
        return self._bytes


def _record_batches(batches: Any, schema: T.StructType) -> Iterator[pa.RecordBatch]:
    metadata = {_SPARK_SCHEMA: schema.json()}
    named = (pa.record_batch(list(each), schema.names, metadata=metadata) for each in batches)
    return (batch for batch in named if batch.num_rows)


def _record(data: bytearray, report: str | None = None) -> Columns:
    """Bytes as a cell of text, which neither Arrow nor Spark checks for UTF-8."""
    offsets = pa.array([0, len(data)], pa.int32()).buffers()[1]
    text = pa.StringArray.from_buffers(1, offsets, pa.py_buffer(data))
    return [text, pa.array([report], pa.string())]


def _part_name(partition: int, number: int) -> str:
    """Names sort in the order of the rows, and no two attempts or runs share one."""
    return f"part-{partition:05d}-{number:03d}-{uuid.uuid4().hex[:8]}.parquet"


def _partition() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _collect_files(
    attempts: Location, sources: dict[str, str], folder: Location, manifest: Manifest
) -> None:
    """Check that the driver sees each reported file, whole, and move it into `folder`."""
    sizes = attempts.sizes() or {}
    for name, source in sources.items():
        if source not in sizes:
            raise _unseen(str(folder))
        if sizes[source] != manifest[name]["bytes"]:
            raise HiersparkError(
                f"{attempts / source} has {sizes[source]:,} bytes, but its task wrote "
                f"{manifest[name]['bytes']:,}. Nothing was published; run the job again."
            )
    if attempts != folder:
        with ThreadPoolExecutor(_THREADS) as threads:
            list(
                threads.map(lambda name: (attempts / sources[name]).rename(folder / name), sources)
            )


def _unseen(folder: str) -> InputError:
    return InputError(
        f"An executor does not share {folder} with the driver, so nothing was published. "
        "Choose an --output on storage that every host reaches."
    )
