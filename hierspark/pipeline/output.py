"""A job's output folder while it is being written."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.options.jobs import Job, OutputOptions
from hierspark.pipeline.catalog import Catalog
from hierspark.spark.arrow import TaskTable
from hierspark.spark.cluster import Cluster, context
from hierspark.spark.columns import escape_glob
from hierspark.spark.locations import locate
from hierspark.spark.writers import write_directly, write_with_spark
from hierspark.storage.location import TABLE, ArrowLocation, Location
from hierspark.storage.record import RECORD, write_record
from hierspark.storage.staging import Staging, staged
from hierspark.taxonomy.reading import needs_spark


@dataclass(frozen=True)
class Output:
    """Takes a job's tables, its record, and what to do `once_published`."""

    cluster: Cluster
    options: OutputOptions
    staging: Staging
    catalog: Catalog | None = None
    within: str = ""
    once_published: list[Callable[[], None]] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Location:
        """Where the files are until the job ends."""
        return self.staging.folder

    def step(self, options: OutputOptions) -> Output:
        """The output of one step, in a folder of its name."""
        staging, name = self.staging, options.name
        inner = replace(staging, target=staging.target / name, folder=staging.folder / name)
        return replace(self, options=options, staging=inner, within=f"{name}/", tables=[])

    def clear(self) -> None:
        """Remove what an earlier run left of this step, record first."""
        (self.folder / RECORD).delete()
        self.folder.delete()

    def announce(self, name: str) -> None:
        """Count a folder among the job's tables, which ``--output-tables`` saves."""
        self.tables.append(name)
        if catalog := self.catalog:
            path, published = self.within + name, escape_glob((self.staging.target / name).uri)
            catalog.check(path)
            self.once_published.append(
                lambda: catalog.save(path, self.cluster.spark.read.parquet(published))
            )

    def write(self, name: str, table: pa.Table | DataFrame | TaskTable) -> int | None:
        """Write a table, and return its number of rows if that comes for free."""
        self.announce(name)
        folder = self.folder / name
        if isinstance(table, pa.Table):
            folder.write_table(table)
            return int(table.num_rows)
        is_local = self.cluster.is_local and isinstance(folder, ArrowLocation)
        writer = self.options.writer or ("direct" if is_local else "spark")
        if isinstance(table, TaskTable) and writer == "direct":
            return write_directly(self.cluster, table, folder, self.staging.scratch)
        write_with_spark(table.frame() if isinstance(table, TaskTable) else table, folder)
        return None

    def write_rows(self, name: str, table: TaskTable) -> int:
        """As `write`, counting the rows in any case."""
        rows = self.write(name, table)
        return self.read(name).count() if rows is None else rows

    def read(self, name: str) -> DataFrame:
        """A table that has been written."""
        return self.cluster.spark.read.parquet(escape_glob((self.folder / name).uri))

    def finish(self, **facts: Any) -> None:
        """Write ``run.json``, which marks the output as complete."""
        staged_at, final = self.folder.parent.uri, str(self.staging.target.parent)
        options = {
            name: value.replace(staged_at, final) if isinstance(value, str) else value
            for name, value in self.options.values().items()
        }
        write_record(self.folder, self.options.name, {"options": options, **facts})


@contextmanager
def open_output(
    spark: SparkSession, job: Job, sources: Sequence[str], small_files: Sequence[str]
) -> Iterator[Output]:
    """An output that is published, whole, if the block succeeds, and replaces nothing listed."""
    catalog, (tables, folders) = None, _resolved(spark, sources, small_files)
    if job.output_tables is not None:
        catalog = Catalog(spark, job.output_tables, job.overwrite, tables)
    with staged(locate(spark, job.output), job.overwrite, folders, job.resumes) as staging:
        if not context(spark):
            _require_shared(spark, staging)
        scratch = locate(spark, job.scratch) if job.scratch else staging.scratch
        with closing(Cluster(spark, scratch)) as cluster:
            output = Output(cluster, job, staging, catalog)
            yield output
    for action in output.once_published:
        action()


def _resolved(
    spark: SparkSession, sources: Sequence[str], small_files: Sequence[str]
) -> tuple[list[str], list[Location]]:
    """The catalog's tables among them, and the locations of the rest."""
    local = [ArrowLocation.of(file) for file in small_files if not needs_spark(file)]
    # A small file's URL may be one that only Arrow can open.
    others = [*sources, *(file for file in small_files if needs_spark(file) and "://" not in file)]
    tables = [each.removeprefix(TABLE) for each in others if each.startswith(TABLE)]
    return tables, [*local, *(locate(spark, each) for each in others if not each.startswith(TABLE))]


def _require_shared(spark: SparkSession, staging: Staging) -> None:
    """On Connect the small files are written from Python, which must see what Spark sees."""
    probe = staging.scratch / "probe"
    probe.write(b"shared")
    try:
        spark.read.text(escape_glob(probe.uri)).collect()
    except PySparkException:
        raise InputError(
            f"The Spark Connect server cannot see {staging.target.parent}. Choose an --output that "
            "both it and this machine reach: a mounted volume, or an s3://, gs:// or hdfs:// path."
        ) from None
