"""Managing the memory of a Python worker, which Spark reuses for task after task."""

import ctypes
import gc
import os
import sys

import pyarrow as pa

# Set for the workers of a Spark application that a job has started and will stop.
OWN_WORKER_VARIABLE = "HIERSPARK_OWN_WORKER"

_n_modules_frozen = 0


def settle_imports() -> None:
    """Exempt the objects of newly imported modules from garbage collection, with ``gc.freeze``.

    Spark collects after every task, and walking numba's and pandas' objects takes longer than many
    a task does. Frozen objects are still freed when their last reference goes. Nothing is frozen in
    a worker that the user's own code may also use.
    """
    global _n_modules_frozen
    if OWN_WORKER_VARIABLE in os.environ and len(sys.modules) > _n_modules_frozen:
        _n_modules_frozen = len(sys.modules)
        _collect_and_freeze()


def release_memory() -> None:
    """Return freed memory to the system.

    Arrow and the C library both keep what was freed, and a platform's memory limit counts it.
    """
    if OWN_WORKER_VARIABLE in os.environ:
        _collect_and_freeze()
    else:
        gc.collect()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _collect_and_freeze() -> None:
    gc.unfreeze()
    gc.collect()
    gc.freeze()
