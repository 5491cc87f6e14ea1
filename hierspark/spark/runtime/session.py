"""Finding the SparkSession, or starting a local one."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hierspark.databricks import is_databricks
from hierspark.errors import HiersparkWarning, InputError

try:
    from pyspark.sql import SparkSession
except ImportError as error:
    raise InputError(
        "This needs Spark, and pyspark is not installed. In hierspark's folder, run: "
        'pip install ".[spark]"'
    ) from error

from hierspark.spark.runtime.cluster import context
from hierspark.spark.runtime.worker import OWN_WORKER_VARIABLE

# Set by spark-submit, and by a Spark Connect client's shell.
_PLATFORM_VARIABLES = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE")
_LOCAL_VARIABLES = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
_CGROUP_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@contextmanager
def spark_session(name: str, master: str | None, remote: str | None) -> Iterator[SparkSession]:
    """Use the running SparkSession, or start one that is stopped after the ``with`` block.

    Parameters
    ----------
    name : str
        The name of a new application.
    master, remote : str or None
        The URL of a Spark master or of a Spark Connect server. Without either, the environment's
        is used, or else Spark runs locally.
    """
    if running := running_session():
        if master or remote:
            warnings.warn(
                f"A SparkSession is already running, so it is used and not {master or remote}.",
                HiersparkWarning,
                stacklevel=2,
            )
        yield running
        return
    with _local_variables_restored():
        session = _start(name, master, remote)
        try:
            if not is_databricks() and (classic := context(session)):
                # No other application uses these workers, so their garbage collector can be tuned.
                classic.environment[OWN_WORKER_VARIABLE] = "1"
            yield session
        finally:
            if not is_databricks():
                session.stop()


@contextmanager
def _local_variables_restored() -> Iterator[None]:
    """Remove afterwards the variables that `local_settings` adds to the environment."""
    absent = _LOCAL_VARIABLES.keys() - os.environ.keys()
    try:
        yield
    finally:
        for variable in absent:
            os.environ.pop(variable, None)


@contextmanager
def java_starting(master: str | None, remote: str | None) -> Iterator[None]:
    """Start the JVM of a local Spark in the background, so that Python can work meanwhile.

    `spark_session` waits for that JVM. If it failed to start, it tries again and reports why.
    """
    with _local_variables_restored(), ThreadPoolExecutor(1) as thread:
        if _starts_locally(master, remote) and not running_session():
            thread.submit(_start_java, local_settings(master))
        yield


def _start_java(settings: dict[str, str]) -> None:
    from pyspark import SparkConf, SparkContext  # which a client of only Connect lacks

    SparkContext._ensure_initialized(conf=SparkConf().setAll(list(settings.items())))


def _starts_locally(master: str | None, remote: str | None) -> bool:
    """Return whether a new session would be a local one with hierspark's own settings."""
    if remote or (master and not master.startswith("local")):
        return False
    # Under spark-submit the JVM is running already, so local settings would come too late.
    return not (_is_configured() and ("PYSPARK_GATEWAY_PORT" in os.environ or not master))


def _start(name: str, master: str | None, remote: str | None) -> SparkSession:
    builder = SparkSession.builder
    if _starts_locally(master, remote):
        builder = local_builder(master).appName(name)
    elif remote:
        builder = builder.remote(remote)
    elif master:
        builder = builder.master(master)
        builder = builder if master.startswith("local") else builder.appName(name)
    try:
        return builder.getOrCreate()
    except (RuntimeError, ImportError) as error:
        raise InputError(
            f"Spark did not start: {error}\nLocal Spark needs Java 17 or later on the PATH or in "
            'JAVA_HOME. Spark Connect needs: pip install "pyspark[connect]"'
        ) from error


def local_builder(master: str | None = None) -> SparkSession.Builder:
    """Configure a session with `local_settings`."""
    return SparkSession.builder.config(map=dict(local_settings(master)))


def local_settings(master: str | None = None) -> dict[str, str]:
    """Describe a local Spark that is quiet, sized to this machine, and reachable only from it.

    This also sets the environment variables that it needs.
    """
    for variable, value in _LOCAL_VARIABLES.items():
        os.environ.setdefault(variable, value)
    log_config = Path(__file__).with_name("quiet.properties").as_uri()
    return {
        "spark.master": master or "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # The other half or so is for the Python workers, which do the arithmetic.
        "spark.driver.memory": f"{max(1024, _memory_bytes() * 2 // 5 >> 20)}m",
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": f"-Dlog4j2.configurationFile={log_config}",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }


@contextmanager
def without_query_logs() -> Iterator[None]:
    """Stop Spark 4 from logging a failed query's stack, as a job reports the error itself."""
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:
        loggers = []
    else:
        loggers = [
            PySparkLogger.getLogger(f"{kind}QueryContextLogger") for kind in ("SQL", "DataFrame")
        ]
    with ExitStack() as stack:
        for logger in loggers:
            stack.callback(setattr, logger, "disabled", logger.disabled)
            logger.disabled = True
        yield


def running_session() -> SparkSession | None:
    """Return the active or default session, if there is one."""
    try:
        return SparkSession.active()
    except RuntimeError:
        return None


def _is_configured() -> bool:
    """Return whether the environment names a master or a remote."""
    if is_databricks() or any(variable in os.environ for variable in _PLATFORM_VARIABLES):
        return True
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", ""), "conf")
    defaults = Path(folder, "spark-defaults.conf")
    settings = defaults.read_text() if defaults.is_absolute() and defaults.is_file() else ""
    return bool(
        os.environ.get("MASTER")
        or re.search(r"--(master|remote)\b", os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
        or re.search(r"^\s*spark\.(master|remote)\b", settings, re.MULTILINE)
    )


def _memory_bytes() -> int:
    """Return the machine's memory, or the container's limit if that is less."""
    if not hasattr(os, "sysconf"):
        return 8 << 30
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for file in map(Path, _CGROUP_MEMORY_LIMITS):
        if file.is_file() and (limit := file.read_text().strip()).isdigit():
            memory = min(memory, int(limit))
    return memory
