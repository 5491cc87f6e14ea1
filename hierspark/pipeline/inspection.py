"""``taxonomy``: describe, audit, compare and export a taxonomy. A local file needs no Spark."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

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


def inspect(job: TaxonomyJob) -> Outcome:
    """Everything that the flags ask for, as text."""
    files = [each for each in (job.taxonomy, job.names, job.diff) if each]
    _check_export(job, files)
    with ExitStack() as stack:
        is_remote = any(needs_spark(f) and (":" in f or job.master or job.remote) for f in files)
        spark = stack.enter_context(_session(job)) if job.input or is_remote else None
        reading = read(job.taxonomy, job) if job.taxonomy else None
        old = read(job.diff, replace(job, names=None)).taxonomy if job.diff else None
        taxonomy = reading.taxonomy if reading else None
        marginals = _count(spark, taxonomy, job) if job.input else None
    taxonomy = marginals.taxonomy if marginals else taxonomy
    assert taxonomy is not None

    title = f"{job.taxonomy}, read as {reading.read_as}" if reading else "The labels' own taxonomy"
    parts = [f"{cell(title)}\n{views.summary(taxonomy)}"]
    parts.append(views.tree(taxonomy, job.depth, job.show, marginals.count if marginals else None))
    if reading and reading.cautions:
        parts.append("\n  ".join([f"Warnings: {len(reading.cautions)}", *reading.cautions]))
    if marginals:
        parts.append(views.audit(marginals, job.show))
    if old:
        parts.append(f"Since {job.diff}:\n{views.changes(old, taxonomy, job.show)}")
    if job.export:
        _write(Path(job.export), to_csv(taxonomy))
        parts.append(f"Wrote {job.export}.")
    return Outcome("\n\n".join(parts))


def _session(job: TaxonomyJob) -> Any:
    from hierspark.spark.runtime.session import spark_session

    return spark_session("hierspark taxonomy", job.master, job.remote)


def _count(spark: Any, taxonomy: Taxonomy | None, job: TaxonomyJob) -> Marginals:
    from hierspark.pipeline.inputs import read_rows, with_taxonomy
    from hierspark.spark.labels.counting import count_labels
    from hierspark.spark.runtime.cluster import Cluster

    given = with_taxonomy([read_rows(spark, job.input, job)], taxonomy, job)
    with Cluster(spark).briefly() as cluster:
        return count_labels(cluster, given.tables[0], given.taxonomy, job).marginals


def _check_export(job: TaxonomyJob, files: list[str]) -> None:
    if not job.export or not os.path.exists(job.export):
        return
    inputs = [each for each in (*files, *job.input) if not each.startswith(TABLE)]
    if any(os.path.exists(each) and os.path.samefile(each, job.export) for each in inputs):
        raise InputError(f"--export {job.export} is also an input. Choose another file.")
    if not job.overwrite:
        raise InputError(f"{job.export} already exists. Add --overwrite, or choose another file.")


def _write(file: Path, data: bytes) -> None:
    """Whole or not at all."""
    partial = file.with_name(f".{file.name}.{os.getpid()}.tmp")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(file)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise InputError(
            f"Cannot write {file}: {error.strerror}. Choose another --export."
        ) from error
