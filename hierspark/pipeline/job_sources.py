"""Listing all that a job reads, appends to or works in, which its output must not replace."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from hierspark.io.location import TABLE, ArrowLocation, Location
from hierspark.io.record import find_record
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.jobs import Job
from hierspark.options.training import TrainOptions
from hierspark.options.unlabelled import ReferenceOptions
from hierspark.spark.io.locations import locate
from hierspark.storage.costs import COSTS
from hierspark.taxonomy.readers.reading import needs_spark

# Stands for the folder in which the steps of a run feed one another, before that folder exists.
OWN_OUTPUT = "<output>"

# A line of a formatted query plan: "Location: InMemoryFileIndex [file:/rows, ... 3 entries]".
_SCANNED_PATH = re.compile(r"^Location: \w+ \[(.+?)(?:, \.\.\. \d+ entries)?\]$", re.MULTILINE)


@dataclass(frozen=True)
class JobSources:
    """The sources of a job. Each is a path, a glob or `table:NAME`, as the options give it.

    Attributes
    ----------
    spark : SparkSession
    names : sequence of str
        The sources that Spark resolves: inputs, stored outputs, the history and the scratch folder.
    small_files : sequence of str
        The sources that are looked for on the driver's own disk first, such as the taxonomy.
    dataframes : sequence of DataFrame
        The inputs that were passed in Python.
    row_sources : sequence of str
        The sources that executors read.
    """

    spark: SparkSession
    names: Sequence[str]
    small_files: Sequence[str]
    dataframes: Sequence[DataFrame] = ()
    row_sources: Sequence[str] = ()

    @staticmethod
    def of_job(spark: SparkSession, job: Job, steps: Iterable[Job] = ()) -> JobSources:
        """Collect the sources of a job, and of its `steps` as planned within `OWN_OUTPUT`."""
        names: list[str | None] = []
        small_files: list[str] = []
        row_sources: list[str] = []
        for options in (job, *steps):
            names += [*options.sources, options.scratch]
            small_files += options.small_files
            row_sources += chain(*options.tables)
            if isinstance(options, TrainOptions) and options.costs_from:
                row_sources.append(f"{options.costs_from}/{COSTS}")
            if isinstance(options, ReferenceOptions):
                row_sources += options.reference_sources
            if isinstance(options, EvaluateOptions):
                row_sources += options.joined.values()
        return JobSources(
            spark, _external(names), _external(small_files), row_sources=_external(row_sources)
        )

    @property
    def tables(self) -> list[str]:
        """The names of the catalog's tables and views among the sources."""
        sources = (*self.names, *self.small_files)
        return [source.removeprefix(TABLE) for source in sources if source.startswith(TABLE)]

    def locations(self, output: Location) -> Iterator[Location]:
        """Yield the locations to compare with `output` before it is replaced.

        These are the paths among the sources, and the folders behind tables and DataFrames that
        may belong to `output`. A table can have millions of files, so only those are located whose
        names appear in the `run.json` of `output`.
        """
        yield from self._paths
        record = find_record(output)
        if record is None:
            return
        file_names = {path.rpartition("/")[2] for path in record["files"]}
        folder_names = {path.rpartition("/")[0].rpartition("/")[2] for path in record["files"]}
        folders = set()
        for uri in self._uris_behind_tables:
            parent, _, name = uri.rstrip("/").rpartition("/")
            if name in file_names:
                folders.add(parent)
            elif name in folder_names:
                folders.add(uri)
        yield from (locate(self.spark, folder) for folder in sorted(folders))

    def read_by_executors(self) -> Iterator[Location]:
        """Yield the paths that the executors must be able to read."""
        return (locate(self.spark, path) for path in _without_tables(self.row_sources))

    def uris(self) -> list[str]:
        """List the URIs of the paths, and of the files behind the tables and DataFrames."""
        return [*(path.uri for path in self._paths), *self._uris_behind_tables]

    @cached_property
    def _paths(self) -> list[Location]:
        paths = [locate(self.spark, path) for path in _without_tables(self.names)]
        for file in _without_tables(self.small_files):
            if needs_spark(file):
                with suppress(ValueError):  # a URL that only Arrow can open
                    paths.append(locate(self.spark, file))
            else:
                paths.append(ArrowLocation.of(file))
        return paths

    @cached_property
    def _uris_behind_tables(self) -> list[str]:
        uris = [uri for df in self.dataframes for uri in _uris_read_by(df)]
        for table in self.tables:
            with suppress(PySparkException):  # reading the table will explain the problem
                uris += _uris_read_by(self.spark.table(table))
        return uris


def _external(sources: Iterable[str | None]) -> list[str]:
    """Drop repeated and absent sources, and those that a run's own steps write."""
    return [name for name in dict.fromkeys(sources) if name and not name.startswith(OWN_OUTPUT)]


def _without_tables(sources: Iterable[str]) -> list[str]:
    return [source for source in sources if not source.startswith(TABLE)]


def _uris_read_by(df: DataFrame) -> list[str]:
    """List the files and folders that a DataFrame reads."""
    # `inputFiles` misses those behind caches and subqueries, which only the query plan shows.
    with redirect_stdout(io.StringIO()) as plan:
        df.explain(mode="formatted")
    return [*map(unquote, df.inputFiles()), *_SCANNED_PATH.findall(plan.getvalue())]
