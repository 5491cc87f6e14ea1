"""Compilation with numba.

A kernel is a function that numba compiles. Importing numba takes about a second, and some
executors lack it. So kernels live only in modules named ``*_kernel``, which are imported at their
first use. numba's cache does not see changes in other files, so a kernel calls only kernels of
its own module.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from hierspark.errors import HiersparkError

Function = TypeVar("Function", bound=Callable[..., Any])
NEEDS_NUMBA = (
    "Training and prediction need numba, and this Python does not have it. "
    "Install numba on the driver and on every executor."
)


@cache
def has_numba() -> bool:
    """Return whether numba can be imported."""
    try:
        import numba  # noqa: F401
    except ImportError:
        return False
    return True


def kernel(function: Function) -> Function:
    """Compile a function at its first call, and cache the machine code on disk if possible."""
    if not has_numba():
        raise HiersparkError(NEEDS_NUMBA)
    from numba import njit

    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    # There is nowhere to cache if the module is in a zip or wheel, or the folder is read-only.
    if os.path.isfile(function.__code__.co_filename):
        with suppress(RuntimeError, OSError):
            return cast(Function, njit(cache=True, **options)(function))
    return cast(Function, njit(**options)(function))
