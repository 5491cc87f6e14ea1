"""Reading a table of an output with Spark: exactly the files that its ``run.json`` lists."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.io.location import Location
from hierspark.io.manifest import checksum
from hierspark.io.stored_output import StoredOutput
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.columns import escape_glob

_TABLES = ("costs", "nodes", "predictions", "rejected")  # those that can be an input
_MAX_DRIVER_BYTES = 64 << 20


def find_stored_table(spark: SparkSession, folder: Location) -> DataFrame | None:
    """The rows in `folder` if it is a table of an output, such as ``OUTPUT/predictions``."""
    output = _output_of(folder)
    return read_stored_table(spark, output, folder.name) if output else None


def require_listed(spark: SparkSession, frame: DataFrame) -> None:
    """Refuse a glob's `frame` if it has files of an output that the manifest does not vouch for."""
    matched = defaultdict(set)
    for uri in frame.inputFiles():
        parent, _, name = unquote(uri).rpartition("/")
        if parent.rpartition("/")[2] in _TABLES:
            matched[parent].add(name)
    for parent, names in matched.items():
        if not (output := _output_of(folder := locate(spark, parent))):
            continue
        files = output.files(folder.name)
        unlisted = names - {file.name for file in files.values()}
        if unlisted or output.staged:
            problem = f"holds {format_values(sorted(unlisted))}, which its job did not write"
            raise InputError(
                f"{folder} {'is being replaced' if output.staged else problem}. "
                "Pass that folder itself as --input, and not a glob."
            )
        _check_checksums(spark, output, files)


def _output_of(table: Location) -> StoredOutput | None:
    output = StoredOutput.find(table.parent) if table.name in _TABLES else None
    return output if output and output.paths(table.name) else None


def read_stored_table(spark: SparkSession, output: StoredOutput, table: str) -> DataFrame:
    """The rows of `table`, whose files are checked against the manifest."""
    folder, files = output.folder / table, output.files(table)
    _check_checksums(spark, output, files)
    names = {name for name in folder.names() or [] if not name.startswith(("_", "."))}
    unlisted = names - {file.name for file in files.values()}
    if unlisted and not output.staged:
        warnings.warn(
            f"{folder} holds {format_values(sorted(unlisted))}, which its job did not write. Only the "
            "files that run.json lists are read.",
            HiersparkWarning,
            stacklevel=2,
        )
    return spark.read.parquet(*(escape_glob(file.uri) for file in files.values()))


def check_files(spark: SparkSession, output: StoredOutput) -> None:
    """Refuse an output with a lost or damaged file in any of its tables."""
    for table in {path.rpartition("/")[0] for path in output.record["files"]} - {""}:
        _check_checksums(spark, output, output.files(table))
    for path in output.paths(""):
        output.read(path)


def _check_checksums(spark: SparkSession, output: StoredOutput, files: dict[str, Location]) -> None:
    """On the driver for a small table, and on the executors for a large one on a mounted disk.

    HDFS and object stores keep checksums of their own, so a large table there is not read twice.
    """
    sizes = {path: entry["bytes"] for path in files if (entry := output.entry(path))}
    if sum(sizes.values()) <= _MAX_DRIVER_BYTES:
        for path in sizes:
            output.read(path)
        return
    if output.folder.prefix not in ("", "file:"):
        return
    local_paths = [files[path].path for path in sizes]

    def task(batches: Iterator[Columns]) -> Iterator[Columns]:
        for (numbers,) in batches:
            yield [numbers, pa.array(_checksum(local_paths[at]) for at in numbers.to_pylist())]

    numbers = spark.range(len(sizes), numPartitions=min(len(sizes), 4 * Cluster(spark).cores))
    schema = arrow.schema_of(number=T.LongType(), crc32=T.LongType())
    found = arrow.collect(TaskTable(numbers, task, schema).frame()).sort_by("number")
    for path, crc32 in zip(sizes, found["crc32"].to_pylist(), strict=True):
        if crc32 >= 0:
            output.require_checksum(path, crc32)


def _checksum(path: str) -> int:
    """−1 where Python cannot open the file. Spark's reader then has the last word."""
    try:
        with pa.OSFile(path) as stream:
            return checksum(stream)
    except OSError:
        return -1
