"""Progress on long work: bars for a person who is watching, plain lines for a scheduler's log."""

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

Tasks = Callable[[], tuple[int, int]]  # how many are done, and of how many

_BAR_AFTER_SECONDS, _BAR_EVERY_SECONDS, _LINE_EVERY_SECONDS = 2.0, 0.5, 60.0
_BAR = "    {desc} {bar:24} {n_fmt}/{total_fmt} tasks, {elapsed}"
_inner_stages: ContextVar[list[str] | None] = ContextVar("inner_stages", default=None)


@contextmanager
def stage(description: str, tasks: Tasks | None = None) -> Iterator[None]:
    """Say that some work has begun, how far its `tasks` are, and how long it took if long."""
    log.info("  %s", description)
    start, inner = time.perf_counter(), list[str]()
    with ExitStack() as stack:
        if (siblings := _inner_stages.get()) is not None:
            siblings.append(description)
            stack.callback(siblings.remove, description)
        stack.callback(_inner_stages.reset, _inner_stages.set(inner))
        if tasks:  # only the innermost stage reports
            stack.enter_context(_reporting(description, lambda: (0, 0) if inner else tasks()))
        yield
    if (seconds := time.perf_counter() - start) > 10:
        log.info("    took %.0f s", seconds)


def size(byte_count: float) -> str:
    """A number of bytes for people."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if byte_count < 999.5:
            return f"{byte_count:.3g} {unit}"
        byte_count /= 1000
    return f"{byte_count:,.1f} TB"


@contextmanager
def _reporting(description: str, tasks: Tasks) -> Iterator[None]:
    ended, screen = threading.Event(), _screen()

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
        bar_format=_BAR,
        delay=_BAR_AFTER_SECONDS,
        miniters=0,
        leave=False,
    ) as bar:
        while not ended.wait(_BAR_EVERY_SECONDS):
            done, total = tasks()
            if total:
                bar.total = total
                bar.update(done - bar.n)


def _screen() -> TextIO | None:
    """Where a person would see a bar, if anywhere."""
    if os.environ.get("HIERSPARK_PROGRESS") == "lines" or os.environ.get("TERM") == "dumb":
        return None
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if hasattr(shell, "kernel"):
        return sys.stdout  # a notebook paints stderr red
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None
