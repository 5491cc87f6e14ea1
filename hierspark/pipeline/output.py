"""A job's output folder while it is being written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.options.jobs import OutputOptions
from hierspark.spark.arrow import TaskTable
from hierspark.spark.cluster import Cluster, context
from hierspark.spark.columns import escape_glob, first_line
from hierspark.spark.locations import locate
from hierspark.spark.writers import write_directly, write_with_spark
from hierspark.storage.location import ArrowLocation, Location
from hierspark.storage.record import write_record
from hierspark.storage.staging import Staging, staged


@dataclass(frozen=True)
class Output:
    """Takes a job's tables, its record, and what to do `once_published`."""

    cluster: Cluster
    options: OutputOptions
    staging: Staging
    _tables: list[Location] = field(default_factory=list)
    once_published: list[Callable[[], None]] = field(default_factory=list)

    @property
    def folder(self) -> Location:
        """Where the files are until the job ends."""
        return self.staging.folder

    def step(self, options: OutputOptions) -> Output:
        """The output of one step, in a folder of its name."""
        staging, name = self.staging, options.name
        inner = replace(staging, target=staging.target / name, folder=staging.folder / name)
        return Output(self.cluster, options, inner, self._tables, self.once_published)

    def write(self, name: str, table: pa.Table | DataFrame | TaskTable) -> int | None:
        """Write a table, and return its number of rows if that comes for free."""
        self._tables.append(self.staging.target / name)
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
    spark: SparkSession, options: OutputOptions, inputs: Iterable[Location] = ()
) -> Iterator[Output]:
    """An output that is published, whole, if the block succeeds."""
    prefix = options.output_tables
    if prefix is not None:
        _check_catalog(spark, prefix, options.overwrite)
    scratch = getattr(options, "scratch", None)
    with staged(locate(spark, options.output), options.overwrite, inputs) as staging:
        if not context(spark):
            _require_shared(spark, staging)
        cluster = Cluster(spark, locate(spark, scratch) if scratch else staging.scratch)
        output = Output(cluster, options, staging)
        try:
            yield output
        finally:
            cluster.close()
    for action in output.once_published:
        action()
    if prefix is not None:
        for table in output._tables:
            name = re.sub(r"\W", "_", table.path.removeprefix(f"{staging.target.path}/"))
            rows = spark.read.parquet(escape_glob(table.uri))
            rows.write.mode("overwrite" if options.overwrite else "error").saveAsTable(
                _table_name(prefix, name)
            )


def _table_name(prefix: str, name: str) -> str:
    return prefix + name if prefix.endswith((".", "_")) else f"{prefix}_{name}"


def _check_catalog(spark: SparkSession, prefix: str, overwrite: bool) -> None:
    """Fail now, not after the work, if the tables cannot be saved."""
    if not re.fullmatch(r"((\w+|`[^`]+`)\.){0,2}\w*", prefix):
        raise InputError(f"--output-tables {prefix!r} must look like schema.prefix or prefix.")
    schema, _, start = _table_name(prefix, "").rpartition(".")
    try:
        tables = spark.sql(f"SHOW TABLES {'IN ' + schema if schema else ''}").collect()
    except PySparkException as error:
        raise InputError(f"--output-tables {prefix}: {first_line(error)}") from None
    taken = [row.tableName for row in tables if start and row.tableName.startswith(start.lower())]
    if taken and not overwrite:
        raise InputError(
            f"The table {taken[0]} exists. Add --overwrite, or change --output-tables."
        )


def _require_shared(spark: SparkSession, staging: Staging) -> None:
    """A Connect client writes the small files itself, so it must see what the server sees."""
    probe = staging.scratch / "probe"
    probe.write(b"shared")
    try:
        spark.read.text(escape_glob(probe.uri)).collect()
    except PySparkException:
        raise InputError(
            f"The Spark Connect server cannot see {staging.target.parent}. Choose an --output that "
            "both it and this machine reach: a mounted volume, or an s3://, gs:// or hdfs:// path."
        ) from None
