"""Checking, before a job starts its work, that the executors reach its storage.

A local path can mean a different folder on each host. So the driver writes a *probe* file, and
tasks look for it and write beside it. There is a task for each core, which gives every idle
executor one. An executor that is busy or joins later is missed, so the writers still account for
every file afterwards.

A *failure* is a phrase that completes an error message, such as "the executor on w2 cannot see it".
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
from hierspark.io.location import Location, is_hidden
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster, context
from hierspark.spark.runtime.columns import escape_glob

Check = Callable[[], str | None]  # returns what is wrong on the host where it runs, if anything

_SHARED = "a network mount that is the same on every host, or an s3a://, gs:// or hdfs:// path"
_PROBE = "probe"


@dataclass(frozen=True)
class WriteAccess:
    """How the executors can write to a folder.

    Attributes
    ----------
    is_direct : bool
        Whether Python tasks can write there themselves, without Spark's writer.
    failure : str or None
        Why they cannot write there at all; None if they can.
    """

    is_direct: bool = False
    failure: str | None = None


def check_storage(
    cluster: Cluster, folder: Location | None, inputs: Iterable[Location] = ()
) -> WriteAccess:
    """Check that the executors can read the inputs, and find out how they can write to a folder.

    Parameters
    ----------
    cluster : Cluster
        The session whose executors are checked.
    folder : Location or None
        The folder to try. With None, only the inputs are checked.
    inputs : iterable of Location
        The files, folders and globs that the executors will read.

    Returns
    -------
    WriteAccess
        A failure to write is returned, whereas a failure to read raises `InputError`.
    """
    read_check = _make_read_check(cluster, inputs)
    if folder is None:
        _run_checks(cluster, read_check, None)
        return WriteAccess()
    probe_folder = folder / f"hierspark-{uuid.uuid4().hex}"
    is_classic = bool(context(cluster.spark))
    try:
        (probe_folder / _PROBE).write(b"shared")
        # On Connect, Python writes an output's small files, so it must see what the server sees.
        if not is_classic and not _server_sees(cluster, probe_folder / _PROBE):
            return WriteAccess(failure="the Spark Connect server cannot see it")
        get_folder = probe_folder.for_tasks()
        write_check = partial(_try_direct_write, get_folder) if get_folder else None
        failure = _run_checks(cluster, read_check, write_check)
        if write_check and not failure:
            return WriteAccess(is_direct=True)
        # On classic Spark, the JVM has the same mounts as Python, so it would fail too.
        if write_check and is_classic and folder.is_local:
            return WriteAccess(failure=failure)
        return WriteAccess(failure=_try_spark_write(cluster, probe_folder / "written"))
    except OSError as error:
        return WriteAccess(failure=f"the driver cannot write there ({error})")
    finally:
        with suppress(OSError):
            probe_folder.delete()


def shared_scratch(spark: SparkSession, path: str | None) -> Location | None:
    """Locate the `--scratch` folder, if any, and check that the driver and executors share it."""
    if not path:
        return None
    scratch = locate(spark, path)
    if failure := check_storage(Cluster(spark), scratch).failure:
        raise unshared("--scratch", scratch, failure)
    return scratch


def unshared(flag: str, folder: Location, failure: str) -> InputError:
    """Create the error for a folder, named by `flag`, that the executors do not share."""
    return InputError(
        f"The executors and the driver must all reach {flag} {folder}, but {failure}. "
        f"Choose shared storage: {_SHARED}."
    )


def _server_sees(cluster: Cluster, file: Location) -> bool:
    """Return whether the Spark Connect server can read a file."""
    try:
        cluster.spark.read.text(escape_glob(file.uri)).collect()
    except PySparkException:
        return False
    return True


def _try_direct_write(get_folder: Callable[[], Location]) -> str | None:
    """In a task, look for the probe file and write beside it. Return any failure."""
    try:
        folder = get_folder()
        if not (folder / _PROBE).exists():
            return "cannot see it"
        (folder / uuid.uuid4().hex).write(b"shared")
    except (OSError, HiersparkError, pa.ArrowException) as error:
        return f"cannot write there ({error})"
    return None


def _try_spark_write(cluster: Cluster, folder: Location) -> str | None:
    """Let Spark write a file from each core, and count them on the driver. Return any failure."""
    try:
        _one_row_per_core(cluster).select(F.lit("shared")).write.text(folder.uri)
    except (PySparkException, Py4JJavaError) as error:
        return f"Spark cannot write there ({describe(error)})"
    parts = [name for name in folder.names() or [] if name.startswith("part-")]
    return "the driver cannot see all that they write" if len(parts) < cluster.cores else None


def _make_read_check(cluster: Cluster, inputs: Iterable[Location]) -> Check | None:
    """Create a check that one file of each local input has the same size as on the driver.

    Returns None if there is nothing to check. Other storage is the same from every host, and on
    Connect the client's files say nothing about the server's.
    """
    if cluster.is_local or not context(cluster.spark):
        return None
    samples = (_first_file(source.path) for source in inputs if source.is_local)
    sizes = {file: os.path.getsize(file) for file in samples if file}

    def check() -> str | None:
        for file, size in sizes.items():
            if not (os.path.isfile(file) and os.path.getsize(file) == size):
                return f"cannot see {file} as the driver does"
        return None

    return check if sizes else None


def _run_checks(
    cluster: Cluster, read_check: Check | None, write_check: Check | None
) -> str | None:
    """Run both checks in one Spark job. Raise a failure to read, and return a failure to write."""

    def failure_of(check: Check | None) -> str | None:
        failure = check() if check else None
        return f"the executor on {socket.gethostname()} {failure}" if failure else None

    def task(batches: Iterator[Columns]) -> Iterator[Columns]:
        for _ in batches:
            yield [
                pa.array([failure_of(check)], pa.string()) for check in (read_check, write_check)
            ]

    if cluster.is_local or not (read_check or write_check):
        return failure_of(write_check)
    schema = arrow.schema_of(reading=T.StringType(), writing=T.StringType())
    with cluster.stage("Checking storage"):
        failures = arrow.collect(TaskTable(_one_row_per_core(cluster), task, schema).frame())
    if read_failures := failures["reading"].drop_null().to_pylist():
        raise InputError(
            f"The executors must all reach the input, but {read_failures[0]}. "
            f"Put it on shared storage: {_SHARED}."
        )
    return next(iter(failures["writing"].drop_null().to_pylist()), None)


def _one_row_per_core(cluster: Cluster) -> DataFrame:
    return cluster.spark.range(cluster.cores, numPartitions=cluster.cores)


def _first_file(pattern: str) -> str | None:
    """Find one file of a local input, which may be a file, a folder or a glob."""
    for path in [pattern] if os.path.exists(pattern) else glob.iglob(pattern):
        if os.path.isfile(path):
            return path
        for folder, _, names in os.walk(path):
            for name in names:
                if not is_hidden(name) and os.path.isfile(f"{folder}/{name}"):
                    return f"{folder}/{name}"
    return None
