"""Housekeeping in a Python worker, which Spark keeps for task after task."""

import ctypes
import gc
import os
import sys

import pyarrow as pa

# Set for the workers of a Spark application that a job has started and will stop.
OWN_WORKER_VARIABLE = "HIERSPARK_OWN_WORKER"

_settled_modules = 0


def settle_imports() -> None:
    """Hide what new imports have made from the garbage collector, unless the worker is shared.

    Spark collects after every task, and walking numba's and pandas' objects takes longer than many
    a task does. Hidden objects are still freed when their last reference goes.
    """
    global _settled_modules
    if OWN_WORKER_VARIABLE in os.environ and len(sys.modules) > _settled_modules:
        _settled_modules = len(sys.modules)
        _collect_and_hide()


def release_memory() -> None:
    """Arrow and the C library both keep what was freed, and a platform's limit counts it."""
    if OWN_WORKER_VARIABLE in os.environ:
        _collect_and_hide()
    else:
        gc.collect()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _collect_and_hide() -> None:
    gc.unfreeze()
    gc.collect()
    gc.freeze()
