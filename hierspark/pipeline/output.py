"""Writing a job's output folder.

`open_output` gives an `Output`, which writes to a hidden staging folder. That folder is published
when the `with` block succeeds. Only then are tables saved in the catalog and results recorded.
"""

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
from hierspark.pipeline.job_sources import JobSources
from hierspark.spark.io import access
from hierspark.spark.io.locations import locate
from hierspark.spark.io.writers import write_directly, write_through_spark, write_with_spark
from hierspark.spark.runtime.arrow import TaskTable, passes_through_python
from hierspark.spark.runtime.cluster import Cluster, context
from hierspark.spark.runtime.columns import escape_glob

CHANGED_INPUT = "The input changed while it was being read. Save it as a table first."


@dataclass(frozen=True)
class Output:
    """The output of a job, or of one step of a run, while it is being written.

    A *table* is a subfolder of Parquet files, such as `costs`.

    Attributes
    ----------
    cluster : Cluster
        The session to compute with. Its working data is freed when the job ends.
    options : OutputOptions
        The options of the job or step, which go into `run.json`.
    staging : Staging
        The folder that is being written, and the one that it will be published as.
    tasks_can_write : bool
        Whether Python tasks can write to the folder themselves, without Spark's writer.
    catalog : Catalog or None
        Where `--output-tables` also saves the tables.
    step_prefix : str
        The path of a step within its run's output, such as `"train/"`. Empty for a whole job.
    after_publishing : list of callable
        The actions to run once the output is published. A run shares this list with its steps.
    failures : list of str
        The error message of each of those actions that failed.
    tables : list of str
        The names of the tables so far.
    manifests : dict of str to Manifest
        The files of each table that executors wrote.
    """

    cluster: Cluster
    options: OutputOptions
    staging: Staging
    tasks_can_write: bool
    catalog: Catalog | None = None
    step_prefix: str = ""
    after_publishing: list[Callable[[], None]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    manifests: dict[str, Manifest] = field(default_factory=dict)

    @property
    def folder(self) -> Location:
        """The staging folder, which holds the files until the job ends."""
        return self.staging.folder

    def for_step(self, options: OutputOptions) -> Output:
        """Return the output of one step of a run, which is a subfolder with the step's name."""
        name = options.name
        staging = replace(
            self.staging, target=self.staging.target / name, folder=self.folder / name
        )
        return replace(
            self, options=options, staging=staging, step_prefix=f"{name}/", tables=[], manifests={}
        )

    def clear(self) -> None:
        """Delete the folder, `run.json` first, so that a part of it never looks complete."""
        (self.folder / RECORD).delete()
        self.folder.delete()

    def register_table(self, name: str) -> None:
        """Note that the output has this table, so that `--output-tables` will save it."""
        if name in self.tables:
            return
        self.tables.append(name)
        if catalog := self.catalog:
            path = self.step_prefix + name
            catalog.check(path)
            published = escape_glob((self.staging.target / name).uri)
            self.after_publishing.append(
                lambda: catalog.save(path, self.cluster.spark.read.parquet(published))
            )

    def write(self, name: str, table: pa.Table | DataFrame | TaskTable) -> int:
        """Write a table, and return the number of rows written.

        The driver writes an Arrow table. Executors write the other kinds, which add to any rows
        that were written under `name` before.
        """
        self.register_table(name)
        folder = self.folder / name
        if isinstance(table, pa.Table):
            folder.write_table(table)
            return int(table.num_rows)
        if not isinstance(table, TaskTable) and passes_through_python(table.schema):
            table = TaskTable(table, iter, table.schema)  # a task that passes its batches on
        if not isinstance(table, TaskTable):
            manifest = write_with_spark(table, folder)
        elif self.tasks_can_write and self.options.writer != "spark":
            manifest = write_directly(table, folder, self.staging.scratch)
        else:
            manifest = write_through_spark(table, folder, self.staging.scratch)
        self.manifests.setdefault(name, {}).update(manifest)
        return sum(entry["rows"] or 0 for entry in manifest.values())

    def write_all(self, name: str, table: DataFrame | TaskTable, rows_read: int) -> None:
        """Write a table, and raise `InputError` unless it has the `rows_read` counted earlier."""
        if (written := self.write(name, table)) != rows_read:
            raise InputError(
                f"{rows_read:,} rows were read for {name}/ and {written:,} written, so nothing "
                f"was published. {CHANGED_INPUT}"
            )

    def read(self, name: str) -> DataFrame:
        """Read back a table that executors have written."""
        files = (self.folder / name / file for file in self.manifests[name])
        return self.cluster.spark.read.parquet(*(escape_glob(file.uri) for file in files))

    def finish(self, **facts: Any) -> None:
        """Write `run.json` with the options and `facts`, which marks the output as complete."""
        # A step's options name other steps by their staging folders, which will be gone.
        staged_at, published_at = self.folder.parent.uri, str(self.staging.target.parent)
        options = {
            name: value.replace(staged_at, published_at) if isinstance(value, str) else value
            for name, value in self.options.values().items()
        }
        facts = {"options": without_secrets(options), **facts}
        write_record(self.folder, self.options.name, facts, self.manifests)


@contextmanager
def open_output(spark: SparkSession, job: Job, sources: JobSources) -> Iterator[Output]:
    """Open a job's output for a `with` block, and publish it if the block succeeds.

    An output or catalog table that would replace one of the `sources` is refused. The actions in
    `after_publishing` run last, and their errors are collected in `failures` instead of raised.
    """
    target = locate(spark, job.output)
    catalog = None
    if job.output_tables is not None:
        input_uris = sources.uris() if job.overwrite else []  # otherwise no table is replaced
        catalog = Catalog(spark, job.output_tables, job.overwrite, sources.tables, input_uris)
    with staged(target, job.overwrite, sources.locations(target), job.resumes) as staging:
        tasks_can_write, scratch = _check_storage(Cluster(spark), job, staging, sources)
        with closing(Cluster(spark, scratch)) as cluster:
            output = Output(cluster, job, staging, tasks_can_write, catalog)
            yield output
    for action in output.after_publishing:
        try:
            action()
        except Exception as error:  # the output is published, so the job still gives its verdict
            is_ours = isinstance(error, HiersparkError)
            output.failures.append(str(error) if is_ours else describe(error))


def _check_storage(
    cluster: Cluster, job: Job, staging: Staging, sources: JobSources
) -> tuple[bool, Location | None]:
    """Check that the executors can reach the inputs, and the output if they have to.

    Returns
    -------
    tasks_can_write : bool
        Whether Python tasks can write to the output themselves.
    scratch : Location or None
        A folder for working data that all executors reach: `--scratch`, or else one in the
        output's workspace. None if the job needs none, or if only the driver reaches the output.
    """
    scratch = access.shared_scratch(cluster.spark, job.scratch)
    is_connect = not context(cluster.spark)
    must_be_shared = job.writes_rows or is_connect
    lacks_scratch = job.uses_scratch and not scratch
    folder = staging.scratch if must_be_shared or lacks_scratch else None
    storage = access.check_storage(cluster, folder, sources.read_by_executors())
    if storage.failure and must_be_shared:
        raise access.unshared("--output", staging.target, storage.failure)
    if job.writer == "direct" and job.writes_rows and not storage.is_direct:
        warnings.warn(
            f"Python tasks cannot write to {staging.target} with Spark's settings, so "
            "--writer direct is not used, and Spark writes their files.",
            HiersparkWarning,
            stacklevel=2,
        )
    return storage.is_direct, scratch or (None if storage.failure else folder)
