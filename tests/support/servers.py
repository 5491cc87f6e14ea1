"""Real Spark processes on 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

import pyspark

ROOT = Path(__file__).parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
LOOPBACK = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "4",
}
# On a few hundred rows, compiling is most of what a JVM does.
os.environ.setdefault(
    "JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
)


def environment(**extra):
    """For a Spark process of its own, which must not find this one's."""
    inherited = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("SPARK_", "PYSPARK_", "PYTHONPATH"))
    }
    spark = {
        "SPARK_HOME": SPARK_HOME,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    return inherited | {key: str(value) for key, value in (spark | extra).items()}


def submit_command(master, conf=None):
    settings = [f"--conf={key}={value}" for key, value in (LOOPBACK | (conf or {})).items()]
    return [str(SPARK_HOME / "bin/spark-submit"), "--master", master, *settings]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def process(command, log, **options):
    """A process that ends with the block, as do its children."""
    with log.open("w") as file:
        started = subprocess.Popen(
            list(map(str, command)), stdout=file, stderr=file, start_new_session=True, **options
        )
    try:
        yield started
    finally:
        with suppress(ProcessLookupError):
            os.killpg(started.pid, signal.SIGKILL)
        started.wait()


def processes(text, folder):
    """The ids of the processes that run `text`, below a `process` started in `folder`."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            leader = Path("/proc", str(os.getsid(int(entry.name))))
            if (leader / "cwd").readlink() == folder and text in (entry / "cmdline").read_text():
                found.append(int(entry.name))
    return found


def python_without(folder, *modules):
    """A Python with all the libraries of this one but `modules`."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in entry.name for name in modules):
            (packages / entry.name).symlink_to(entry)
    for module in modules:
        command = [folder / "bin/python", "-c", f"import {module}"]
        tried = subprocess.run(command, cwd=folder, env=environment(), capture_output=True)
        assert b"ModuleNotFoundError" in tried.stderr
    return folder / "bin/python"


@contextmanager
def connect_server(home, settings=None):
    """The URL of a Spark Connect server."""
    port, log = free_port(), home / "connect.log"
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.memory": "3g",
    } | (settings or {})
    server = [
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
        "spark-internal",
    ]
    with process(
        [*submit_command("local[2]", conf), *server],
        log,
        env=environment(PYTHONPATH=ROOT),
        cwd=home,
    ) as started:
        deadline = time.monotonic() + 240
        while "Spark Connect server started" not in log.read_text():
            assert started.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"sc://127.0.0.1:{port}"
