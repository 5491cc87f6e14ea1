"""Giving memory back to the system, since a Python worker lives on from task to task."""

import ctypes
import gc
import sys

import pyarrow as pa


def release_memory() -> None:
    """Arrow and the C library both keep what was freed, and a platform's limit counts it."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
