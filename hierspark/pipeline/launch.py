"""Running a job: its session, taxonomy, input and output."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import SparkSession

from hierspark.errors import InputError
from hierspark.options.base import flag
from hierspark.options.jobs import Job, PredictJob, RunJob
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.pipeline.cross_validate import cross_validate
from hierspark.pipeline.inputs import read_rows, with_taxonomy
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import open_output
from hierspark.pipeline.run import run, step_jobs
from hierspark.pipeline.steps import STEP_FUNCTIONS
from hierspark.spark.locations import locate
from hierspark.spark.session import spark_session
from hierspark.storage.location import TABLE, ArrowLocation, Location
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.reading import needs_spark, read

_FUNCTIONS: dict[str, Callable[..., Outcome]] = {
    **STEP_FUNCTIONS,
    "run": run,
    "cross-validate": cross_validate,
}
_NAMING_INPUTS = (
    "input",
    "test_input",
    "marginals",
    "costs_from",
    "model",
    "scratch",
    "history",
    "node_distances",
)


def launch(job: Job) -> Outcome:
    """Run `job`. Its output appears whole or not at all."""
    # What needs no Spark is refused before Spark starts.
    is_local = not any(needs_spark(file) for file in (job.taxonomy, job.names) if file)
    taxonomy = _read_taxonomy(job) if is_local else None
    if isinstance(job, RunJob):
        step_jobs(job, job.output)
    with spark_session(f"hierspark {job.name}", job.master, job.remote) as spark:
        taxonomy = taxonomy if is_local else _read_taxonomy(job)
        with open_output(spark, job, _inputs(spark, job)) as out:
            sources = filter(None, (job.input, getattr(job, "test_input", ())))
            given = with_taxonomy([read_rows(spark, each, job) for each in sources], taxonomy, job)
            rows, *test = given.tables
            outcome = _FUNCTIONS[job.name](job, rows, given.taxonomy, out, *test)
        return replace(outcome, summary=f"{outcome.summary}\nOutput: {out.staging.target}")


def _read_taxonomy(job: Job) -> Taxonomy | None:
    if job.taxonomy is not None:
        return read(job.taxonomy, job).told()
    for name, value in job.values(TaxonomyOptions).items():
        if value and name != "path_separator":
            raise InputError(f"{flag(name)} is about the file of --taxonomy. Give that too.")
    if isinstance(job, PredictJob) and not (job.model or job.marginals):
        raise InputError("--scores-col needs --taxonomy or --marginals, which orders the scores.")
    return None


def _inputs(spark: SparkSession, job: Job) -> list[Location | str]:
    """All that the job reads or appends to, which its output must never replace."""
    sources: list[str] = []
    for options in (job.values(), *(getattr(job, "steps", None) or {}).values()):
        sources += [text.partition("=")[2] for text in _listed(options.get("predictions"))]
        sources += [text for name in _NAMING_INPUTS for text in _listed(options.get(name))]
    about = [file for file in (job.taxonomy, job.names, *job.label_maps.values()) if file]
    files = [ArrowLocation.of(file) for file in about if not needs_spark(file)]
    sources += [
        file
        for file in about
        if file.startswith(TABLE) or (needs_spark(file) and "://" not in file)
    ]
    paths = [source for source in sources if source != "self" and not source.startswith(TABLE)]
    tables = [source.removeprefix(TABLE) for source in sources if source.startswith(TABLE)]
    return [*tables, *files, *(locate(spark, path) for path in paths)]


def _listed(value: object) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list | tuple) else [value]) if each]
