"""Paths that a Spark Connect server reaches, and its client does not."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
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

_PIECE_BYTES = 8 << 20  # Connect refuses large messages


@dataclass(frozen=True)
class ExecutorLocation(Location):
    """Storage that the executors' Python can use, such as a volume. Each call is a small job.

    Spark repeats a task whose worker dies, so every call must be safe to repeat. Exchanging two
    folders is not, and is left out.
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
            if self.exists() or not target.exists():  # else an earlier attempt did it
                raise

    def copy(self, target: Location) -> None:
        self._call("copy", target)

    def _call(self, member: str, *others: Location, data: bytes | None = None) -> Any:
        """What a member of `ArrowLocation` gives, or raises, in a task."""
        uris, has_data = [each.uri for each in (self, *others)], data is not None

        def task(batches: Iterator[arrow.Columns]) -> Iterator[arrow.Columns]:
            given = _joined(pa.record_batch(list(batch), _PIECES.names) for batch in batches)
            try:
                location, *arguments = map(ArrowLocation.of, uris)
                result = getattr(location, member)
                if callable(result):
                    result = result(given) if has_data else result(*arguments)
            except (OSError, InputError) as error:
                result = OSError(str(error))
            yield from (batch.columns for batch in _pieces(pickle.dumps(result)).to_batches(1))

        source = arrow.to_frame(self.spark, _pieces(data or b"")).repartition(1)
        answer = arrow.collect(arrow.TaskTable(source, task, _PIECES).frame())
        result = pickle.loads(_joined(answer.to_batches()))
        if isinstance(result, OSError):
            raise result
        return result


@dataclass(frozen=True)
class ReadOnlyLocation(Location):
    """Storage that only Spark's own connectors reach. Connect lets a client read, but no more."""

    spark: SparkSession = field(compare=False)

    def exists(self) -> bool:
        return bool(self._lengths())

    def sizes(self) -> dict[str, int | None] | None:
        sizes = {}
        for uri, length in self._lengths().items():
            name, slash, _ = unquote(uri).partition(f"{self.path.rstrip('/')}/")[2].partition("/")
            if name:
                sizes[name] = None if slash else length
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
        reader = self.spark.read.format("binaryFile").option("recursiveFileLookup", True)
        return reader.load(escape_glob(self.uri))

    def _lengths(self) -> dict[str, int]:
        try:
            return dict(self._files().select("path", "length").collect())
        except AnalysisException:
            return {}
        except PySparkException as error:
            raise OSError(f"{self}: {describe(error)}") from error


_PIECES = arrow.schema_of(start=T.LongType(), piece=T.BinaryType())


def _pieces(data: bytes) -> pa.Table:
    starts = range(0, max(len(data), 1), _PIECE_BYTES)
    return pa.table({"start": starts, "piece": [data[at : at + _PIECE_BYTES] for at in starts]})


def _joined(batches: Any) -> bytes:
    return b"".join(pa.Table.from_batches(list(batches)).sort_by("start")["piece"].to_pylist())
