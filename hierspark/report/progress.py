"""Reporting the progress of long work: bars in a terminal or notebook, and lines in a log.

Set the environment variable `HIERSPARK_PROGRESS=lines` to get lines everywhere.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import TextIO

log = logging.getLogger("hierspark")

# A function that returns the number of finished tasks, and the number of all tasks.
Tasks = Callable[[], tuple[int, int]]

_BAR_AFTER_SECONDS = 2.0
_BAR_EVERY_SECONDS = 0.5
_LINE_EVERY_SECONDS = 60.0
_BAR_FORMAT = "    {desc} {bar:24} {n_fmt}/{total_fmt} tasks, {elapsed}"
# The stages that are running directly inside the current one.
_inner_stages: ContextVar[list[str] | None] = ContextVar("inner_stages", default=None)


@contextmanager
def stage(description: str, tasks: Tasks | None = None) -> Iterator[None]:
    """Log the start of some work, report its progress, and log its duration if over 10 seconds.

    Parameters
    ----------
    description : str
        What the work is, such as "Counting labels".
    tasks : callable, optional
        Polled from another thread for the numbers of finished and of all tasks. Where stages are
        nested, only the innermost reports its tasks.
    """
    log.info("  %s", description)
    start = time.perf_counter()
    inner: list[str] = []
    with ExitStack() as stack:
        if (siblings := _inner_stages.get()) is not None:
            siblings.append(description)
            stack.callback(siblings.remove, description)
        stack.callback(_inner_stages.reset, _inner_stages.set(inner))
        if tasks:
            reporter = _report_in_background(description, lambda: (0, 0) if inner else tasks())
            stack.enter_context(reporter)
        yield
    if (seconds := time.perf_counter() - start) > 10:
        log.info("    took %.0f s", seconds)


def size(byte_count: float) -> str:
    """Format a number of bytes with a unit, such as "1.5 MB"."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if byte_count < 999.5:
            return f"{byte_count:.3g} {unit}"
        byte_count /= 1000
    return f"{byte_count:,.1f} TB"


@contextmanager
def _report_in_background(description: str, tasks: Tasks) -> Iterator[None]:
    """Draw a bar, or else log a line each minute, from a thread that ends with the context."""
    ended = threading.Event()
    screen = _interactive_stream()

    def report() -> None:
        with suppress(ImportError):  # a driver that got hierspark by --py-files may lack tqdm
            if screen:
                _draw_bar(description, tasks, ended, screen)
        while not ended.wait(_LINE_EVERY_SECONDS):
            done, total = tasks()
            if total:
                log.info("    %s: %d of %d tasks done", description, done, total)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        ended.set()
        reporter.join()


def _draw_bar(description: str, tasks: Tasks, ended: threading.Event, screen: TextIO) -> None:
    from tqdm import tqdm

    with tqdm(
        desc=description,
        total=1,
        file=screen,
        bar_format=_BAR_FORMAT,
        delay=_BAR_AFTER_SECONDS,
        miniters=0,
        leave=False,
    ) as bar:
        while not ended.wait(_BAR_EVERY_SECONDS):
            done, total = tasks()
            if total:
                bar.total = total
                bar.update(done - bar.n)


def _interactive_stream() -> TextIO | None:
    """Return the stream on which a person would see a bar, or None if there is none."""
    if os.environ.get("HIERSPARK_PROGRESS") == "lines" or os.environ.get("TERM") == "dumb":
        return None
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if hasattr(shell, "kernel"):
        return sys.stdout  # a notebook shows stderr in red
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None
