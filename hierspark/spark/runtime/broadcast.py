"""A value on its way to the executors, and its life in a Python worker."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hierspark.io.location import ArrowLocation
from hierspark.spark.runtime.worker import release_memory

T = TypeVar("T")

_LARGE_BYTES = 64 << 20
_opened: dict[str, tuple[int, Any]] = {}  # in a worker: sizes and values, the oldest first


@dataclass
class Broadcast(Generic[T]):
    """A value of `size` bytes, known by a unique `key`, that tasks can `get`.

    A task has its own copy, which holds the value while the task runs. The worker holds the last
    two for later tasks, but lets go of a large one before it fetches another.
    """

    key: str
    size: int
    fetch: Callable[[], T]
    _held: tuple[int, T] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self.key, self.size, self.fetch)

    def get(self) -> T:
        """The value. Each worker unpacks it once."""
        if self._held is None:
            self._held = _opened.pop(self.key, None) or (self.size, self._fetch())
            _opened[self.key] = self._held
        return self._held[1]

    def _fetch(self) -> T:
        for age, key in enumerate(list(reversed(_opened))):
            if age or _opened[key][0] > _LARGE_BYTES:
                del _opened[key]
        if self.size <= _LARGE_BYTES:
            return self.fetch()
        release_memory()
        value = self.fetch()
        release_memory()
        return value


@dataclass(frozen=True)
class Pickled:
    """Arrives as the value in `data`, so that a broadcast does not keep the bytes beside it."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def load(uri: str) -> Any:
    """The value pickled in a file."""
    with ArrowLocation.of(uri).open() as stream:
        return pickle.load(stream)
