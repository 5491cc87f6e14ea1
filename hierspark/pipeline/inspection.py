"""The job `taxonomy`: describe, audit, compare and export a taxonomy.

Local files need no Spark, so pyspark is imported only where it is used.
"""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hierspark.errors import InputError
from hierspark.io.location import TABLE
from hierspark.labels.marginals import Marginals
from hierspark.options.jobs import TaxonomyJob
from hierspark.pipeline.outcome import Outcome
from hierspark.report import taxonomy as views
from hierspark.report.terminal import cell
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.export import to_csv
from hierspark.taxonomy.readers.reading import needs_spark, read

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def inspect_taxonomy(job: TaxonomyJob) -> Outcome:
    """Describe the taxonomy as text, with a section for each of `--input`, `--diff`, `--export`."""
    files = [file for file in (job.taxonomy, job.names, job.diff) if file]
    _check_export(job, files)
    with _session_if_needed(job, files) as spark:
        reading = read(job.taxonomy, job) if job.taxonomy else None
        old_taxonomy = None
        if job.diff:  # it may have another format, to which some flags do not apply
            old_taxonomy = read(job.diff, replace(job, names=None), is_strict=False).taxonomy
        taxonomy = reading.taxonomy if reading else None
        marginals = None
        if spark and job.input:
            marginals = _count_labels(spark, taxonomy, job)
            taxonomy = marginals.taxonomy
    assert taxonomy is not None  # the options require a taxonomy or an input

    title = f"{job.taxonomy}, read as {reading.read_as}" if reading else "The labels' own taxonomy"
    sections = [
        f"{cell(title)}\n{views.summary(taxonomy)}",
        views.tree(taxonomy, job.depth, job.show, marginals.count if marginals else None),
    ]
    if reading and reading.cautions:
        sections.append("\n  ".join([f"Warnings: {len(reading.cautions)}", *reading.cautions]))
    if marginals:
        sections.append(views.audit(marginals, job.show))
    if old_taxonomy:
        sections.append(f"Since {job.diff}:\n{views.changes(old_taxonomy, taxonomy, job.show)}")
    if job.export:
        _write_atomically(Path(job.export), to_csv(taxonomy))
        sections.append(f"Wrote {job.export}.")
    return Outcome("\n\n".join(sections))


def _session_if_needed(
    job: TaxonomyJob, files: list[str]
) -> AbstractContextManager[SparkSession | None]:
    """Open a session if there are rows to count or remote files to read, or else give None."""
    # A plain path that is not on this disk is a typing error, unless a cluster was named.
    has_remote_file = any(
        needs_spark(file) and (":" in file or job.master or job.remote) for file in files
    )
    if not (job.input or has_remote_file):
        return nullcontext()
    from hierspark.spark.runtime.session import spark_session

    return spark_session("hierspark taxonomy", job.master, job.remote)


def _count_labels(spark: SparkSession, taxonomy: Taxonomy | None, job: TaxonomyJob) -> Marginals:
    from hierspark.pipeline.inputs import read_rows, with_taxonomy
    from hierspark.spark.labels.counting import count_labels
    from hierspark.spark.runtime.cluster import Cluster

    inputs = with_taxonomy([read_rows(spark, job.input, job)], taxonomy, job)
    with Cluster(spark).briefly() as cluster:
        return count_labels(cluster, inputs.tables[0], inputs.taxonomy, job).marginals


def _check_export(job: TaxonomyJob, files: list[str]) -> None:
    """Raise `InputError` if `--export` is an input, or exists and there is no `--overwrite`."""
    if not job.export or not os.path.exists(job.export):
        return
    paths = [source for source in (*files, *job.input) if not source.startswith(TABLE)]
    if any(os.path.exists(path) and os.path.samefile(path, job.export) for path in paths):
        raise InputError(f"--export {job.export} is also an input. Choose another file.")
    if not job.overwrite:
        raise InputError(f"{job.export} already exists. Add --overwrite, or choose another file.")


def _write_atomically(file: Path, data: bytes) -> None:
    temporary = file.with_name(f".{file.name}.{os.getpid()}.tmp")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(data)
        temporary.replace(file)
    except OSError as error:
        if temporary.exists():
            temporary.unlink()
        raise InputError(
            f"Cannot write {file}: {error.strerror}. Choose another --export."
        ) from error
