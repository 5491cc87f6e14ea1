"""A job's output folder while it is being written."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import HiersparkError, HiersparkWarning, InputError, describe
from hierspark.io.location import Location
from hierspark.io.manifest import Manifest
from hierspark.io.record import RECORD, without_secrets, write_record
from hierspark.io.staging import Staging, staged
from hierspark.options.jobs import Job, OutputOptions
from hierspark.pipeline.catalog import Catalog
from hierspark.pipeline.job_sources import Sources
from hierspark.spark.io import access
from hierspark.spark.io.locations import locate
from hierspark.spark.io.writers import write_directly, write_through_spark, write_with_spark
from hierspark.spark.runtime.arrow import TaskTable, passes_through_python
from hierspark.spark.runtime.cluster import Cluster, context
from hierspark.spark.runtime.columns import escape_glob

CHANGED_INPUT = "The input changed while it was being read. Save it as a table first."


@dataclass(frozen=True)
class Output:
    """Takes a job's tables, its record, and what to do `once_published`.

    `is_direct` says whether Python tasks can write to the output. `failures` has the message of
    each action that failed once the output was published.
    """

    cluster: Cluster
    options: OutputOptions
    staging: Staging
    is_direct: bool
    catalog: Catalog | None = None
    within: str = ""
    once_published: list[Callable[[], None]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    manifests: dict[str, Manifest] = field(default_factory=dict)

    @property
    def folder(self) -> Location:
        """Where the files are until the job ends."""
        return self.staging.folder

    def step(self, options: OutputOptions) -> Output:
        """The output of one step, in a folder of its name."""
        staging, name = self.staging, options.name
        inner = replace(staging, target=staging.target / name, folder=staging.folder / name)
        return replace(
            self, options=options, staging=inner, within=f"{name}/", tables=[], manifests={}
        )

    def clear(self) -> None:
        """Remove what an earlier run left of this step, record first."""
        (self.folder / RECORD).delete()
        self.folder.delete()

    def announce(self, name: str) -> None:
        """Count a folder among the job's tables, which ``--output-tables`` saves."""
        if name in self.tables:
            return
        self.tables.append(name)
        if catalog := self.catalog:
            path, published = self.within + name, escape_glob((self.staging.target / name).uri)
            catalog.check(path)
            self.once_published.append(
                lambda: catalog.save(path, self.cluster.spark.read.parquet(published))
            )

    def write(self, name: str, table: pa.Table | DataFrame | TaskTable) -> int:
        """Write a table, or add to one that executors wrote, and return the rows written."""
        self.announce(name)
        folder = self.folder / name
        if isinstance(table, pa.Table):
            folder.write_table(table)
            return int(table.num_rows)
        if not isinstance(table, TaskTable) and passes_through_python(table.schema):
            table = TaskTable(table, iter, table.schema)
        if not isinstance(table, TaskTable):
            manifest = write_with_spark(table, folder)
        elif self.is_direct and self.options.writer != "spark":
            manifest = write_directly(table, folder, self.staging.scratch)
        else:
            manifest = write_through_spark(table, folder, self.staging.scratch)
        self.manifests.setdefault(name, {}).update(manifest)
        return sum(entry["rows"] or 0 for entry in manifest.values())

    def write_all(self, name: str, table: DataFrame | TaskTable, rows_read: int) -> None:
        """As `write`, for a table with a row for each of `rows_read`, which were counted apart."""
        if (written := self.write(name, table)) != rows_read:
            raise InputError(
                f"{rows_read:,} rows were read for {name}/ and {written:,} written, so nothing "
                f"was published. {CHANGED_INPUT}"
            )

    def read(self, name: str) -> DataFrame:
        """A table that executors have written."""
        files = (self.folder / name / file for file in self.manifests[name])
        return self.cluster.spark.read.parquet(*(escape_glob(file.uri) for file in files))

    def finish(self, **facts: Any) -> None:
        """Write ``run.json``, which marks the output as complete."""
        staged_at, final = self.folder.parent.uri, str(self.staging.target.parent)
        options = {
            name: value.replace(staged_at, final) if isinstance(value, str) else value
            for name, value in self.options.values().items()
        }
        facts = {"options": without_secrets(options), **facts}
        write_record(self.folder, self.options.name, facts, self.manifests)


@contextmanager
def open_output(spark: SparkSession, job: Job, sources: Sources) -> Iterator[Output]:
    """An output that is published, whole, if the block succeeds, and replaces no source."""
    target, catalog = locate(spark, job.output), None
    if job.output_tables is not None:
        files = sources.uris() if job.overwrite else []
        catalog = Catalog(spark, job.output_tables, job.overwrite, sources.tables, files)
    with staged(target, job.overwrite, sources.locations(target), job.resumes) as staging:
        is_direct, scratch = _check_storage(Cluster(spark), job, staging, sources)
        with closing(Cluster(spark, scratch)) as cluster:
            output = Output(cluster, job, staging, is_direct, catalog)
            yield output
    for action in output.once_published:
        try:
            action()
        except Exception as error:  # the output stands, and so must the job's verdict
            is_ours = isinstance(error, HiersparkError)
            output.failures.append(str(error) if is_ours else describe(error))


def _check_storage(
    cluster: Cluster, job: Job, staging: Staging, sources: Sources
) -> tuple[bool, Location | None]:
    """Whether tasks can write the output directly, and a scratch folder that they all reach.

    An output that only the driver writes need not be shared, but then gives no scratch folder.
    """
    scratch = access.shared_scratch(cluster.spark, job.scratch)
    needs_sharing = job.writes_rows or not context(cluster.spark)
    folder = staging.scratch if needs_sharing or (job.uses_scratch and not scratch) else None
    storage = access.check_storage(cluster, folder, sources.read_by_executors())
    if storage.failure and needs_sharing:
        raise access.unshared("--output", staging.target, storage.failure)
    if job.writer == "direct" and job.writes_rows and not storage.is_direct:
        warnings.warn(
            f"Python tasks cannot write to {staging.target} with Spark's settings, so "
            "--writer direct is not used, and Spark writes their files.",
            HiersparkWarning,
            stacklevel=2,
        )
    return storage.is_direct, scratch or (None if storage.failure else folder)
