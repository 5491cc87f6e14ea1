"""Compilation with numba.

Importing numba takes about a second and some executors lack it, so only modules named
``*_kernel`` use `kernel`, and they are imported at their first use. numba's cache does not see
changes in other files, so a kernel calls only kernels of its own module.
"""

import os
from collections.abc import Callable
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
    """Whether this Python can compile kernels."""
    try:
        import numba  # noqa: F401
    except ImportError:
        return False
    return True


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, and keep the result on disk where that is possible."""
    if not has_numba():
        raise HiersparkError(NEEDS_NUMBA)
    from numba import njit

    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    if os.path.isfile(function.__code__.co_filename):  # a zip or a wheel has no place for a cache
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except (RuntimeError, OSError):  # nor has a read-only installation
            pass
    return cast(Function, njit(**options)(function))
