"""All that a job reads, appends to or works in, which its output must never replace."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from hierspark.io.location import TABLE, ArrowLocation, Location
from hierspark.io.record import find_record
from hierspark.spark.io.locations import locate
from hierspark.taxonomy.readers.reading import needs_spark


@dataclass(frozen=True)
class Sources:
    """Paths and ``table:`` names as the options give them, and `frames` passed in Python.

    `small_files` are looked for on this machine first. `rows` are the names that executors read.
    """

    spark: SparkSession
    names: Sequence[str]
    small_files: Sequence[str]
    frames: Sequence[DataFrame] = ()
    rows: Sequence[str] = ()

    @property
    def tables(self) -> list[str]:
        """The tables and views of the catalog."""
        named = (*self.names, *self.small_files)
        return [name.removeprefix(TABLE) for name in named if name.startswith(TABLE)]

    def locations(self, output: Location) -> Iterator[Location]:
        """The paths, and those files behind tables and frames that might belong to `output`."""
        yield from self._paths
        if record := find_record(output):
            files = {path.rpartition("/")[2] for path in record["files"]}
            folders = {path.rpartition("/")[0].rpartition("/")[2] for path in record["files"]}
            candidates = set()
            for uri in self._files:
                parent, _, name = uri.rstrip("/").rpartition("/")
                if name in files or name in folders:
                    candidates.add(parent if name in files else uri)
            yield from (locate(self.spark, folder) for folder in sorted(candidates))

    def read_by_executors(self) -> Iterator[Location]:
        """The paths among the `rows`."""
        return (locate(self.spark, name) for name in self.rows if not name.startswith(TABLE))

    def uris(self) -> list[str]:
        """The paths, and the files behind tables and frames."""
        return [*(path.uri for path in self._paths), *self._files]

    @cached_property
    def _paths(self) -> list[Location]:
        local = [ArrowLocation.of(file) for file in self.small_files if not needs_spark(file)]
        paths = [locate(self.spark, name) for name in self.names if not name.startswith(TABLE)]
        for file in filter(needs_spark, self.small_files):
            if not file.startswith(TABLE):
                with suppress(ValueError):  # a URL that only Arrow can open
                    paths.append(locate(self.spark, file))
        return [*local, *paths]

    @cached_property
    def _files(self) -> list[str]:
        files = []
        for frame in self.frames:
            files += _read_by(frame)
        for table in self.tables:
            with suppress(PySparkException):  # its reader says what is wrong with it
                files += _read_by(self.spark.table(table))
        return files


def _read_by(frame: DataFrame) -> list[str]:
    """The files and folders behind `frame`. Only its plan shows those of caches and subqueries."""
    with redirect_stdout(io.StringIO()) as plan:
        frame.explain(mode="formatted")
    scanned = re.findall(r"(?m)^Location: \w+ \[(.+?)(?:, \.\.\. \d+ entries)?\]$", plan.getvalue())
    return [*map(unquote, frame.inputFiles()), *scanned]
