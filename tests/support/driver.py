"""A Spark driver that stays up and does what `support.drivers.Driver` asks.

It runs as a script, so the functions here reach the executors by value. Faults are made by wrapping
the product's functions, and leave files in an `events` folder as proof.
"""

import io
import os
import signal
import sys
import time
import traceback
import warnings
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from itertools import count as counting
from multiprocessing.connection import Listener
from pathlib import Path
from unittest.mock import patch

from pyspark import TaskContext
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

import hierspark
from hierspark.cli.main import run_command
from hierspark.io.stored_output import StoredOutput
from hierspark.options.training import TrainOptions
from hierspark.pipeline.output import Output
from hierspark.spark.io import access, writers
from hierspark.spark.io.locations import HadoopLocation, locate
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.session import spark_session
from hierspark.spark.training import train


def wait_until(condition, what):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.01)


def executor_id():
    """The process id of the JVM that this task runs for."""
    pid = os.getpid()
    while "CoarseGrainedExecutorBackend" not in Path(f"/proc/{pid}/cmdline").read_text():
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid


def after_writing(kind, events, beside):
    """Strike the first task that has written its rows, somewhere below `beside`."""

    def strike():
        context = TaskContext.get()
        task, attempt = f"{context.stageId()}.{context.partitionId()}", context.taskAttemptId()
        try:
            (events / "victim").symlink_to(task)
        except FileExistsError:
            if os.readlink(events / "victim") == task:
                (events / "repeated").write_text(str(executor_id()))
                if kind == "straggle":
                    wait_until((events / "overtaken").exists, "the slow attempt")
            return

        def has_file():
            """In a folder of Spark's writer, or of the direct one."""
            names = (Path(folder).name for folder, _, files in os.walk(beside) if files)
            return any(
                name.endswith(f"_{attempt}") or name.startswith("attempts-") for name in names
            )

        wait_until(has_file, "the attempt's file")
        (events / "struck").write_text(str(executor_id()))
        if kind == "fail":
            raise RuntimeError("This attempt fails after writing.")
        if kind == "kill":
            os.kill(executor_id(), signal.SIGKILL)
            os._exit(1)
        wait_until((events / "repeated").exists, "a speculative attempt")
        (events / "overtaken").touch()  # both have now written, and race to finish

    write, frame = Output.write, arrow.TaskTable.frame

    def faulty_frame(table):
        task = table.task

        def faulty(batches):
            pieces = list(arrow.slices(task(batches), 50))  # so most leave Python's buffer
            yield from pieces
            if pieces:
                strike()

        return frame(arrow.TaskTable(table.source, faulty, table.schema))

    def faulty_write(*arguments):
        small_records = patch.multiple(writers, _RECORD_BYTES=1000, _RECORDS_IN_A_FILE=10**6)
        with patch.object(arrow.TaskTable, "frame", faulty_frame), small_records:
            return write(*arguments)

    return patch.object(Output, "write", faulty_write)


def pause_after(owner, method, calls, events):
    """After so many `calls`, make the file ``paused``, and wait for the file ``go``."""
    original, count = getattr(owner, method), iter(range(1, sys.maxsize))

    def pausing(*arguments, **options):
        result = original(*arguments, **options)
        if next(count) == calls:
            (events / "paused").touch()
            wait_until((events / "go").exists, "leave to go on")
        return result

    return patch.object(owner, method, pausing)


def late_executor():
    """As if an executor had joined only after the storage was checked."""
    return patch.object(access, "check_storage", lambda *_: access.WriteAccess(is_direct=True))


FAULTS = {
    "after writing": after_writing,
    "late executor": late_executor,
    "pause after a table": lambda events: pause_after(Output, "write", 1, events),
    "pause before publishing": lambda events: pause_after(Output, "finish", 1, events),
    "pause between rounds": lambda events: pause_after(Cluster, "checkpoint", 2, events),
}


def job(arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as err:
        return run_command(arguments), err.getvalue()


def fit(taxonomy, rows, options):
    """As the MLlib estimator does, with no output folder to keep working data beside."""
    spark = SparkSession.active()
    inputs = spark.read.parquet(str(rows)), hierspark.Taxonomy.read(taxonomy)
    with closing(Cluster(spark)) as cluster, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model, _ = train.train(cluster, *inputs, TrainOptions.of(options))
    return model, [str(warning.message) for warning in caught]


class Killed(BaseException):
    """The driver is gone: nothing that it tries from here on has any effect."""


def killed_at(step):
    """Stop the driver just before its change number `step` to a Hadoop file system."""
    steps = counting()

    def mortal(change):
        def attempt(*arguments):
            if next(steps) >= step:
                raise Killed
            return change(*arguments)

        return attempt

    names = "write", "delete", "rename", "copy"
    changes = {name: mortal(getattr(HadoopLocation, name)) for name in names}
    return patch.multiple(HadoopLocation, **changes)


def kill_at_every_step(output, taxonomy, old_input, new_input):
    """Overwrite costs, killed at each step in turn; the rows that a reader gets after each."""
    seen = []

    def overwrite(source):
        flags = [f"--taxonomy={taxonomy}", f"--input={source}", f"--output={output}"]
        code, err = job(["cost-matrix", *flags, "--estimator=exact", "--overwrite"])
        assert code == 0, err

    while True:
        overwrite(old_input)  # which also finishes or undoes what the last kill left
        assert count(f"{output}/costs") == job_rows(output)
        assert locate(SparkSession.active(), output).names() == ["costs", "nodes", "run.json"]
        try:
            with killed_at(len(seen)):
                overwrite(new_input)
        except Killed:
            seen.append(job_rows(output))
        else:
            return seen


def job_rows(output):
    """The rows of a stored cost matrix, on which its record and both its tables agree."""
    stored = StoredOutput.open(locate(SparkSession.active(), output), needs="costs")
    rows = stored.read_table("costs").num_rows
    assert rows == stored.record["rows"]["used"] == stored.read_table("nodes")["count"][0].as_py()
    return rows


def count(folder):
    return SparkSession.active().read.parquet(folder).count()


def round_trip(path, size):
    file, data = locate(SparkSession.active(), path), os.urandom(size)
    file.write(data)
    return file.read() == data


def wait_for_executors(number):
    context = SparkSession.active().sparkContext
    wait_until(lambda: context._jsc.sc().getExecutorMemoryStatus().size() > number, "executors")


def about():
    """Spark's version, and where the tasks find hierspark."""
    from pyspark.sql.functions import udf

    spark, home = SparkSession.active(), udf(lambda: __import__("hierspark").__file__)
    return spark.version, hierspark.__file__, spark.range(1).select(home()).first()[0]


def address():
    """What an executor needs to join."""
    context = SparkSession.active().sparkContext
    return context.getConf().get("spark.driver.port"), context.applicationId


def without_caching():
    from pyspark.sql.connect.dataframe import DataFrame

    def refuse(*_, **__):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    methods = "cache", "persist", "checkpoint", "localCheckpoint"
    return patch.multiple(DataFrame, **dict.fromkeys(methods, refuse))


def serve(connection):
    while request := connection.recv():
        name, arguments, fault = request
        try:
            with FAULTS[fault[0]](*fault[1:]) if fault else ExitStack():
                connection.send((globals()[name](*arguments), None))
        except Exception:
            connection.send((None, traceback.format_exc()))


if __name__ == "__main__":
    url = sys.argv[1] if sys.argv[1:] else None
    master, remote = (None, url) if url and url.startswith("sc:") else (url, None)
    with (
        spark_session("driver", master, remote),
        without_caching() if remote else ExitStack(),
        Listener(os.environ["DRIVER_SOCKET"]) as listener,
    ):
        Path("ready").touch()
        serve(listener.accept())
