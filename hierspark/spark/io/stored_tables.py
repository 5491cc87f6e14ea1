"""Reading a table of one of hierspark's outputs with Spark, such as `OUTPUT/predictions`.

Spark alone would read whatever files are in the folder. These functions read exactly those that
the output's `run.json` lists, and check them against the sizes and checksums stored there.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.io.location import Location, is_hidden
from hierspark.io.manifest import checksum
from hierspark.io.stored_output import StoredOutput
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.columns import escape_glob

_TABLES = ("costs", "nodes", "predictions", "rejected")  # those that a job can take as input
_MAX_DRIVER_BYTES = 64 << 20  # the driver checks the checksums of a table up to this size


def find_stored_table(spark: SparkSession, folder: Location) -> DataFrame | None:
    """Read a folder if it is a table of an output, and otherwise return None."""
    output = _output_of(folder)
    return read_stored_table(spark, output, folder.name) if output else None


def require_listed(spark: SparkSession, df: DataFrame) -> None:
    """Check the files that a glob matched, where they belong to a table of an output.

    Raises `InputError` if one is damaged or is not listed in `run.json`, or if the output is being
    replaced.
    """
    matched = defaultdict(set)
    for uri in df.inputFiles():
        parent, _, name = unquote(uri).rpartition("/")
        if parent.rpartition("/")[2] in _TABLES:
            matched[parent].add(name)
    for parent, names in matched.items():
        folder = locate(spark, parent)
        output = _output_of(folder)
        if not output:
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
    """Return the output that a folder is a table of, if any."""
    output = StoredOutput.find(table.parent) if table.name in _TABLES else None
    return output if output and output.paths(table.name) else None


def read_stored_table(spark: SparkSession, output: StoredOutput, table: str) -> DataFrame:
    """Read the listed files of an output's table, after checking them. Warn of any other file."""
    folder = output.folder / table
    files = output.files(table)
    _check_checksums(spark, output, files)
    names = {name for name in folder.names() or [] if not is_hidden(name)}
    unlisted = names - {file.name for file in files.values()}
    if unlisted and not output.staged:
        warnings.warn(
            f"{folder} holds {format_values(sorted(unlisted))}, which its job did not write. "
            "Only the files that run.json lists are read.",
            HiersparkWarning,
            stacklevel=2,
        )
    return spark.read.parquet(*(escape_glob(file.uri) for file in files.values()))


def check_files(spark: SparkSession, output: StoredOutput) -> None:
    """Raise `InputError` if any file of an output is lost or damaged."""
    for table in {path.rpartition("/")[0] for path in output.record["files"]} - {""}:
        _check_checksums(spark, output, output.files(table))
    for path in output.paths(""):
        output.read(path)


def _check_checksums(spark: SparkSession, output: StoredOutput, files: dict[str, Location]) -> None:
    """Raise `InputError` if one of a table's files does not have its stored checksum.

    The driver checks a small table, and the executors a large one on a mounted disk. HDFS and
    object stores keep checksums of their own, so a large table there is not read a second time.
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
        for (indices,) in batches:
            yield [indices, pa.array(_try_checksum(local_paths[i]) for i in indices.to_pylist())]

    indices = spark.range(len(sizes), numPartitions=min(len(sizes), 4 * Cluster(spark).cores))
    schema = arrow.schema_of(index=T.LongType(), crc32=T.LongType())
    checksums = arrow.collect(TaskTable(indices, task, schema).frame()).sort_by("index")
    for path, crc32 in zip(sizes, checksums["crc32"].to_pylist(), strict=True):
        if crc32 >= 0:
            output.require_checksum(path, crc32)


def _try_checksum(path: str) -> int:
    """Compute a file's CRC-32, or return −1 if Python cannot open it, as Spark still may."""
    try:
        with pa.OSFile(path) as stream:
            return checksum(stream)
    except OSError:
        return -1
