"""A value that is sent to the executors, and the cache of such values in a Python worker."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hierspark.io.location import ArrowLocation
from hierspark.spark.runtime.worker import release_memory

T = TypeVar("T")

_LARGE_BYTES = 64 << 20
# The size and value of the broadcasts that this worker has fetched, least recently used first.
_worker_cache: dict[str, tuple[int, Any]] = {}


@dataclass
class Broadcast(Generic[T]):
    """A handle with which tasks `get` a value. `Cluster.broadcast` makes it.

    Each task has its own copy of the handle, which keeps the value while the task runs. The worker
    keeps the last two values for later tasks, but drops a large one before it fetches another.

    Attributes
    ----------
    key : str
        A unique name, under which workers cache the value.
    size : int
        The size of the pickled value, in bytes.
    fetch : callable
        A function that fetches and unpickles the value.
    """

    key: str
    size: int
    fetch: Callable[[], T]
    _entry: tuple[int, T] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self.key, self.size, self.fetch)  # without the value

    def get(self) -> T:
        """Return the value, which is fetched only if this worker does not have it."""
        if self._entry is None:
            self._entry = _worker_cache.pop(self.key, None) or (self.size, self._evict_and_fetch())
            _worker_cache[self.key] = self._entry
        return self._entry[1]

    def _evict_and_fetch(self) -> T:
        for age, key in enumerate(list(reversed(_worker_cache))):
            if age > 0 or _worker_cache[key][0] > _LARGE_BYTES:
                del _worker_cache[key]
        if self.size <= _LARGE_BYTES:
            return self.fetch()
        release_memory()
        value = self.fetch()
        release_memory()
        return value


@dataclass(frozen=True)
class Pickled:
    """Pickled `data` that, pickled again, unpickles as the original value.

    Broadcasting plain bytes would keep both them and the value in every worker.
    """

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def load_pickle(uri: str) -> Any:
    """Unpickle the value in a file."""
    with ArrowLocation.of(uri).open() as stream:
        return pickle.load(stream)
