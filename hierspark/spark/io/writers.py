"""Writing a large table as a folder of Parquet files, and computing its manifest.

The *manifest* gives the size, row count and checksum of each file. There are three writers:

| writer | who encodes | who stores the bytes | used when |
|---|---|---|---|
| `write_directly` | Python tasks | the tasks | Arrow reaches the storage |
| `write_through_spark` | Python tasks | Spark's text writer | only Spark reaches it |
| `write_with_spark` | Spark | Spark's Parquet writer | the rows cannot pass through Python |

The first two are several times faster than the last on array columns. In both, each task *reports*
the manifest entries of its files. Spark may run a task more than once, but passes on the reports
of one successful attempt only. Only reported files are published, so a retry duplicates no rows.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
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
from hierspark.io.manifest import FileEntry, Manifest, compute_entry, crc32
from hierspark.io.parquet import BatchWriter
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import context

_SPARK_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"  # lets Spark restore its vectors
# A file ends with the batch that takes it past this size.
_FILE_BYTES = 120 << 20
# Through Spark, a file is sent as records of about this size: the JVM allocates larger ones slowly.
_RECORD_BYTES = 1 << 18
# This keeps such a file below 64 MB. S3A uploads larger ones in parts, and some stores then refuse
# to rename them.
_RECORDS_IN_A_FILE = 112
_SEPARATOR = "1"  # the last byte of every Parquet file, which ends in "PAR1"
_THREADS = 8
_TEXT_OPTIONS = {
    "lineSep": _SEPARATOR,
    "compression": "none",
    # One rename for each file, not two. That is safe here, since only reported files are taken.
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
}


def write_directly(table: TaskTable, folder: Location, scratch: Location) -> Manifest:
    """Write a table from its Python tasks, through Arrow.

    Parameters
    ----------
    table : TaskTable
        The task that computes the rows, with its source and schema.
    folder : Location
        Where the files go. The tasks must be able to reach it.
    scratch : Location
        A folder for temporary files, on the same file system.

    Returns
    -------
    Manifest
        The entry of each new file, by its name.
    """
    # If the output is published by renaming its folder, a slow duplicate attempt could add a file
    # to it at any time. So the tasks write elsewhere, and only the reported files are moved in.
    attempts = scratch / f"attempts-{uuid.uuid4().hex}" if folder.renames_atomically else folder
    placeholder = attempts / "_marker"
    placeholder.write(b"")  # creates the folder, which a task on an unshared disk will not find
    # The task must not capture `table` or the locations, which cannot all be pickled.
    task, schema = table.task, table.schema
    folder_name = str(folder)
    get_attempts = attempts.for_tasks()
    assert get_attempts is not None

    def write(batches: Iterator[Columns]) -> Iterator[Columns]:
        results = _record_batches(task(batches), schema)
        # Each pass of this loop writes one file, whose inner loop takes more from `results`.
        for number, first in enumerate(results):
            file = get_attempts() / _part_name(_partition_id(), number)
            try:
                with file.create() as stream:
                    encoder = _Encoder(stream.write, first.schema)
                    for batch in chain([first], results):
                        if encoder.add(batch) >= _FILE_BYTES:
                            break
                    entry = encoder.close()
            except FileNotFoundError as error:
                raise _unshared_error(folder_name) from error
            except OSError as error:
                raise HiersparkError(str(error)) from error
            yield [pa.array([json.dumps([file.name, entry])])]

    reports = TaskTable(table.source, write, arrow.schema_of(report=T.StringType()))
    manifest = dict(sorted(map(json.loads, arrow.collect(reports.frame())["report"].to_pylist())))
    placeholder.delete()
    _move_reported_files(attempts, {name: name for name in manifest}, folder, manifest)
    return manifest


def write_through_spark(table: TaskTable, folder: Location, scratch: Location) -> Manifest:
    """Encode a table in its Python tasks, and let Spark store the bytes with its own credentials.

    Spark cannot write raw bytes, but its text writer comes close: it writes each record followed by
    a separator. So a task cuts its file at bytes that equal the separator, and leaves those out.
    The writer then puts the same file together again. Spark starts a new file after a fixed number
    of records, so every file but a task's last is cut into exactly that many.

    The parameters and the result are those of `write_directly`.
    """
    if not context(table.source.sparkSession) and pyspark.__version__.startswith("3."):
        return write_with_spark(table.frame(), folder)  # that Connect client has no `Observation`
    task, schema = table.task, table.schema
    separator = _SEPARATOR.encode()

    def encode(batches: Iterator[Columns]) -> Iterator[Columns]:
        results = _record_batches(task(batches), schema)
        for number, first in enumerate(results):
            pending = bytearray()
            cuts_left = _RECORDS_IN_A_FILE - 1
            encoder = _Encoder(pending.extend, first.schema)
            for batch in chain([first], results):
                encoder.add(batch)
                start = 0
                while cuts_left and (end := pending.find(separator, start + _RECORD_BYTES)) >= 0:
                    yield _text_record(pending[start:end])
                    start = end + 1
                    cuts_left -= 1
                del pending[:start]
                if not cuts_left:
                    break
            entry = encoder.close()
            yield _text_record(pending[:-1], report=json.dumps([_partition_id(), number, entry]))

    records = arrow.schema_of(record=T.StringType(), report=T.StringType())
    attempts = scratch / f"attempts-{uuid.uuid4().hex}"
    observation = Observation()
    observed = TaskTable(table.source, encode, records).frame()
    reports = F.concat_ws("\n", F.collect_list("report"))  # Spark 3.5 cannot return a list
    observed = observed.observe(observation, reports.alias("reports"))
    with arrow.task_errors():
        writer = observed.select("record").write.option("maxRecordsPerFile", _RECORDS_IN_A_FILE)
        writer.options(**_TEXT_OPTIONS).text(attempts.uri)

    # Spark names a file by its partition and its number within that, as the reports do.
    matches = (re.fullmatch(r"part-(\d+)-.*-c(\d+)\.txt", name) for name in attempts.names() or [])
    spark_names = {(int(match[1]), int(match[2])): match[0] for match in matches if match}
    manifest, written_as = {}, {}
    for partition, number, entry in sorted(
        map(json.loads, observation.get["reports"].splitlines())
    ):
        name = _part_name(partition, number)
        manifest[name] = entry
        written_as[name] = spark_names.get((partition, number), name)
    _move_reported_files(attempts, written_as, folder, manifest)
    return manifest


def write_with_spark(df: DataFrame, folder: Location) -> Manifest:
    """Add rows to a folder with Spark's Parquet writer, and return the manifest of the new files.

    The driver reads every new file to compute its checksum, so use this only as a last resort.
    """
    earlier = folder.names() or []
    with arrow.task_errors():
        df.write.parquet(folder.uri, mode="append")
    parts = (name for name in folder.names() or [] if name.endswith(".parquet"))
    return {name: compute_entry(folder / name) for name in parts if name not in earlier}


class _Encoder:
    """An encoder of one Parquet file, which passes the bytes to `send` and tracks the file's entry.

    It is also the file object that its `BatchWriter` writes to: hence `closed`, `write` and `tell`.
    """

    closed = False

    def __init__(self, send: Callable[[Any], object], schema: pa.Schema) -> None:
        self._send = send
        self._bytes = self._rows = self._crc32 = 0
        self._writer = BatchWriter(self, schema)

    def add(self, batch: pa.RecordBatch) -> int:
        """Encode a batch, and return the size of the file so far."""
        self._writer.write(batch)
        self._rows += batch.num_rows
        return self._bytes

    def close(self) -> FileEntry:
        """Finish the file, and return its manifest entry."""
        self._writer.close()
        return {"bytes": self._bytes, "rows": self._rows, "crc32": self._crc32}

    def write(self, data: Any) -> None:
        self._bytes += len(data)
        self._crc32 = crc32(data, self._crc32)
        self._send(data)

    def tell(self) -> int:
        return self._bytes


def _record_batches(batches: Iterable[Columns], schema: T.StructType) -> Iterator[pa.RecordBatch]:
    """Give a task's batches their column names and Spark's schema, and skip the empty ones."""
    metadata = {_SPARK_SCHEMA: schema.json()}
    named = (pa.record_batch(list(batch), schema.names, metadata=metadata) for batch in batches)
    return (batch for batch in named if batch.num_rows)


def _text_record(data: bytearray, report: str | None = None) -> Columns:
    """Create one row with bytes as a string, which neither Arrow nor Spark checks for UTF-8."""
    offsets = pa.array([0, len(data)], pa.int32()).buffers()[1]
    text = pa.StringArray.from_buffers(1, offsets, pa.py_buffer(data))
    return [text, pa.array([report], pa.string())]


def _part_name(partition: int, number: int) -> str:
    """Create a file name that sorts in row order, and that no other attempt or job uses."""
    return f"part-{partition:05d}-{number:03d}-{uuid.uuid4().hex[:8]}.parquet"


def _partition_id() -> int:
    task_context = TaskContext.get()
    assert task_context is not None
    return task_context.partitionId()


def _move_reported_files(
    attempts: Location, written_as: dict[str, str], folder: Location, manifest: Manifest
) -> None:
    """Check that the driver sees each reported file at its full size, and move it into `folder`.

    `written_as` maps each name in the manifest to the file's name in `attempts`.
    """
    sizes = attempts.sizes() or {}
    for name, source in written_as.items():
        if source not in sizes:
            raise _unshared_error(str(folder))
        if sizes[source] != manifest[name]["bytes"]:
            raise HiersparkError(
                f"{attempts / source} has {sizes[source]:,} bytes, but its task wrote "
                f"{manifest[name]['bytes']:,}. Nothing was published; run the job again."
            )

    def move(name: str) -> None:
        (attempts / written_as[name]).rename(folder / name)

    if attempts != folder:
        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(move, written_as))


def _unshared_error(folder: str) -> InputError:
    return InputError(
        f"An executor does not share {folder} with the driver, so nothing was published. "
        "Choose an --output on storage that every host reaches."
    )
