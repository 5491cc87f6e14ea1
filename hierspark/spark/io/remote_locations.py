"""Locations that a Spark Connect server reaches and its client does not.

Connect offers no file operations, so each one is carried out by a small Spark job.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import InputError, describe
from hierspark.io.location import ArrowLocation, Location
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.columns import escape_glob

_PIECE_BYTES = 8 << 20  # Connect refuses large messages, so bytes travel in pieces
_PIECES = arrow.schema_of(start=T.LongType(), piece=T.BinaryType())


@dataclass(frozen=True)
class ExecutorLocation(Location):
    """A location that Python reaches on the executors, such as a Databricks volume.

    Each operation runs on an `ArrowLocation` in a task. Spark repeats a task whose worker dies, so
    every operation must be safe to repeat. `exchange` is not, and so is never available.
    """

    spark: SparkSession = field(compare=False)

    @property
    def renames_atomically(self) -> bool:
        return bool(self._call("renames_atomically"))

    @property
    def is_root(self) -> bool:
        return bool(self._call("is_root"))

    def for_tasks(self) -> Callable[[], ArrowLocation]:
        return partial(ArrowLocation.of, self.uri)

    def exists(self) -> bool:
        return bool(self._call("exists"))

    def sizes(self) -> dict[str, int | None] | None:
        return self._call("sizes")

    def read(self) -> bytes:
        return bytes(self._call("read"))

    def write(self, data: bytes | pa.Buffer) -> None:
        self._call("write", data=bytes(data))

    def delete(self) -> None:
        self._call("delete")

    def rename(self, target: Location) -> None:
        try:
            self._call("rename", target)
        except OSError:
            if self.exists() or not target.exists():  # otherwise an earlier attempt moved it
                raise

    def copy(self, target: Location) -> None:
        self._call("copy", target)

    def _call(self, member: str, *others: Location, data: bytes | None = None) -> Any:
        """Read a property or call a method of `ArrowLocation` in a task, and return the result.

        A method gets `data` as its argument if that is given, and otherwise the `others`.
        """
        uris = [location.uri for location in (self, *others)]
        has_data = data is not None  # the task must not capture `data`, which travels in pieces

        def task(batches: Iterator[arrow.Columns]) -> Iterator[arrow.Columns]:
            received = _join_pieces(
                pa.record_batch(list(batch), _PIECES.names) for batch in batches
            )
            try:
                location, *arguments = map(ArrowLocation.of, uris)
                result = getattr(location, member)
                if callable(result):
                    result = result(received) if has_data else result(*arguments)
            except (OSError, InputError) as error:
                result = OSError(str(error))
            yield from (batch.columns for batch in _to_pieces(pickle.dumps(result)).to_batches(1))

        source = arrow.to_frame(self.spark, _to_pieces(data or b"")).repartition(1)
        reply = arrow.collect(arrow.TaskTable(source, task, _PIECES).frame())
        result = pickle.loads(_join_pieces(reply.to_batches()))
        if isinstance(result, OSError):
            raise result
        return result


@dataclass(frozen=True)
class ReadOnlyLocation(Location):
    """A location that only Spark's own connectors reach, through which a client can only read."""

    spark: SparkSession = field(compare=False)

    def exists(self) -> bool:
        return bool(self._file_sizes())

    def sizes(self) -> dict[str, int | None] | None:
        sizes = {}
        for uri, size in self._file_sizes().items():
            relative_path = unquote(uri).partition(f"{self.path.rstrip('/')}/")[2]
            name, slash, _ = relative_path.partition("/")
            if name:
                sizes[name] = None if slash else size
        return sizes or None

    def read(self) -> bytes:
        try:
            return bytes(self._files().select("content").collect()[0][0])
        except (AnalysisException, IndexError) as error:
            raise FileNotFoundError(f"{self} does not exist") from error

    def write(self, data: bytes | pa.Buffer) -> None:
        self._refuse()

    def delete(self) -> None:
        self._refuse()

    def rename(self, target: Location) -> None:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise InputError(
            f"Spark Connect can read {self.prefix or self}, but cannot rename or delete there, as "
            "a safe output needs. Choose a volume or another mounted folder, and add "
            "--output-tables to save the tables in the catalog."
        )

    def _files(self) -> DataFrame:
        """Return a row for each file at or below this location."""
        reader = self.spark.read.format("binaryFile").option("recursiveFileLookup", True)
        return reader.load(escape_glob(self.uri))

    def _file_sizes(self) -> dict[str, int]:
        """Map the URI of each file at or below this location to its size."""
        try:
            return dict(self._files().select("path", "length").collect())
        except AnalysisException:
            return {}
        except PySparkException as error:
            raise OSError(f"{self}: {describe(error)}") from error


def _to_pieces(data: bytes) -> pa.Table:
    """Cut bytes into a table of pieces, which has a row even if there are no bytes."""
    starts = range(0, max(len(data), 1), _PIECE_BYTES)
    pieces = [data[start : start + _PIECE_BYTES] for start in starts]
    return pa.table({"start": starts, "piece": pieces})


def _join_pieces(batches: Iterable[pa.RecordBatch]) -> bytes:
    """Put together the pieces from `_to_pieces`, which may arrive in any order."""
    return b"".join(pa.Table.from_batches(list(batches)).sort_by("start")["piece"].to_pylist())
