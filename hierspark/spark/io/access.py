"""Checking, before the work, that the executors reach a job's storage.

A check has a task for each core, which gives every idle executor one. An executor that is busy or
joins later is not asked, so the writer still accounts for every file afterwards.
"""

import glob
import os
import socket
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.io.location import Location
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster, context
from hierspark.spark.runtime.columns import escape_glob

Check = Callable[[], str | None]  # says what is wrong on the host where it runs

_SHARED = "a network mount that is the same on every host, or an s3a://, gs:// or hdfs:// path"
_MARKER = "probe"


@dataclass(frozen=True)
class WriteAccess:
    """Whether Python tasks can write to a folder, and why not even Spark can, if so."""

    is_direct: bool = False
    failure: str | None = None


def check_storage(
    cluster: Cluster, folder: Location | None, inputs: Iterable[Location] = ()
) -> WriteAccess:
    """Refuse `inputs` that an executor lacks, and find how the executors can write to `folder`."""
    readable = _input_check(cluster, inputs)
    if folder is None:
        _on_executors(cluster, readable, None)
        return WriteAccess()
    probe, is_classic = folder / f"hierspark-{uuid.uuid4().hex}", bool(context(cluster.spark))
    try:
        (probe / _MARKER).write(b"shared")
        if not is_classic and not _server_sees(cluster, probe / _MARKER):
            return WriteAccess(failure="the Spark Connect server cannot see it")
        opener = probe.for_tasks()
        failure = _on_executors(cluster, readable, opener and partial(_write_beside_marker, opener))
        # On classic Spark, Python and the JVM see the same mounts.
        if opener and (not failure or (is_classic and folder.is_local)):
            return WriteAccess(not failure, failure)
        return WriteAccess(failure=_spark_failure(cluster, probe / "written"))
    except OSError as error:
        return WriteAccess(failure=f"the driver cannot write there ({error})")
    finally:
        with suppress(OSError):
            probe.delete()


def shared_scratch(spark: SparkSession, path: str | None) -> Location | None:
    """The scratch folder at `path`, which the driver and every executor must be able to write."""
    if not path:
        return None
    scratch = locate(spark, path)
    if failure := check_storage(Cluster(spark), scratch).failure:
        raise unshared("--scratch", scratch, failure)
    return scratch


def unshared(flag: str, folder: Location, failure: str) -> InputError:
    """The error for a `folder` that the driver and the executors do not share."""
    return InputError(
        f"The executors and the driver must all reach {flag} {folder}, but {failure}. "
        f"Choose shared storage: {_SHARED}."
    )


def _server_sees(cluster: Cluster, marker: Location) -> bool:
    """On Connect the small files are written from Python, which must see what Spark sees."""
    try:
        cluster.spark.read.text(escape_glob(marker.uri)).collect()
    except PySparkException:
        return False
    return True


def _write_beside_marker(opener: Callable[[], Location]) -> str | None:
    try:
        folder = opener()
        if not (folder / _MARKER).exists():
            return "cannot see it"
        (folder / uuid.uuid4().hex).write(b"shared")
    except (OSError, HiersparkError, pa.ArrowException) as error:
        return f"cannot write there ({error})"
    return None


def _spark_failure(cluster: Cluster, folder: Location) -> str | None:
    try:
        _tasks(cluster).select(F.lit("shared")).write.text(folder.uri)
    except (PySparkException, Py4JJavaError) as error:
        return f"Spark cannot write there ({describe(error)})"
    parts = [name for name in folder.names() or [] if name.startswith("part-")]
    return "the driver cannot see all that they write" if len(parts) < cluster.cores else None


def _input_check(cluster: Cluster, inputs: Iterable[Location]) -> Check | None:
    """Looks for a file of each input on the driver's own file system, with the same size.

    Other storage is the same from every host. On Connect, this machine's files prove nothing.
    """
    if cluster.is_local or not context(cluster.spark):
        return None
    samples = (_first_file(source.path) for source in inputs if source.is_local)
    sizes = {file: os.path.getsize(file) for file in samples if file}

    def look() -> str | None:
        for file, size in sizes.items():
            if not (os.path.isfile(file) and os.path.getsize(file) == size):
                return f"cannot see {file} as the driver does"
        return None

    return look if sizes else None


def _on_executors(cluster: Cluster, readable: Check | None, writable: Check | None) -> str | None:
    """Run both checks in one Spark job. Raises a failure to read, and returns one to write."""

    def failure_of(check: Check | None) -> str | None:
        failure = check() if check else None
        return f"the executor on {socket.gethostname()} {failure}" if failure else None

    def task(batches: Iterator[Columns]) -> Iterator[Columns]:
        for _ in batches:
            yield [pa.array([failure_of(check)], pa.string()) for check in (readable, writable)]

    if cluster.is_local or not (readable or writable):
        return failure_of(writable)
    schema = arrow.schema_of(reading=T.StringType(), writing=T.StringType())
    with cluster.stage("Checking storage"):
        failures = arrow.collect(TaskTable(_tasks(cluster), task, schema).frame())
    reading, writing = (next(filter(None, each.to_pylist()), None) for each in failures.columns)
    if reading:
        raise InputError(
            f"The executors must all reach the input, but {reading}. "
            f"Put it on shared storage: {_SHARED}."
        )
    return writing


def _tasks(cluster: Cluster) -> DataFrame:
    return cluster.spark.range(cluster.cores, numPartitions=cluster.cores)


def _first_file(pattern: str) -> str | None:
    """A file of a local input, which may be a folder or a glob."""
    for path in [pattern] if os.path.exists(pattern) else glob.iglob(pattern):
        if os.path.isfile(path):
            return path
        for folder, _, names in os.walk(path):
            for name in names:
                if not name.startswith(("_", ".")) and os.path.isfile(f"{folder}/{name}"):
                    return f"{folder}/{name}"
    return None
