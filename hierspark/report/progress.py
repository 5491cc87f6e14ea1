"""Progress messages, through the ``hierspark`` logger."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("hierspark")


@contextmanager
def stage(description: str) -> Iterator[None]:
    """Say that some work has begun, and how long it took if that was long."""
    log.info("  %s", description)
    start = time.perf_counter()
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
