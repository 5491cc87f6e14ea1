"""Drivers in processes of their own, each good for many jobs, since a JVM is slow to start."""

import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.connection import Client
from pathlib import Path
from subprocess import Popen

from support.servers import ROOT, environment, process

SCRIPT = Path(__file__).with_name("driver.py")


@dataclass
class Driver:
    """A running ``driver.py``. A `fault` is a key of its ``FAULTS``, and the arguments."""

    process: Popen
    home: Path
    socket: str

    @property
    def log(self):
        return (self.home / "driver.log").read_text()

    def wait_for(self, file):
        deadline = time.monotonic() + 300
        while not file.exists():
            assert self.process.poll() is None, self.log[-3000:]
            assert time.monotonic() < deadline, self.log[-3000:]
            time.sleep(0.01)

    @cached_property
    def _connection(self):
        self.wait_for(self.home / "ready")
        return Client(self.socket)

    def begin(self, function, *arguments, fault=None):
        self._connection.send((function, arguments, fault))

    def result(self):
        assert self._connection.poll(900), self.log[-3000:]
        value, failure = self._connection.recv()
        assert not failure, failure[:6000]
        return value

    def call(self, function, *arguments):
        self.begin(function, *arguments)
        return self.result()

    def start(self, job, *, fault=None, **flags):
        given = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in flags.items()
            if value is not False
        ]
        self.begin("job", [job, *given], fault=fault)

    def finish(self, expect=0):
        """What the job wrote to stderr."""
        code, err = self.result()
        assert code == expect, err
        return err

    def run(self, job, *, expect=0, **flags):
        self.start(job, **flags)
        return self.finish(expect)


@contextmanager
def driver(home, launcher=(sys.executable,), url=None, **variables):
    """A driver on the master or Connect server at `url`, or the one that `launcher` names."""
    with tempfile.TemporaryDirectory() as short:  # a socket's path has at most 108 bytes
        socket = f"{short}/socket"
        env = environment(**{"PYTHONPATH": ROOT, "DRIVER_SOCKET": socket, **variables})
        command = [*launcher, SCRIPT, *filter(None, [url])]
        with process(command, home / "driver.log", env=env, cwd=home) as started:
            yield Driver(started, home, socket)


def contents(folder):
    """Every file's bytes, by its path below `folder`."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
