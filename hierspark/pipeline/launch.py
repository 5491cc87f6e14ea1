"""Running a job: its session, taxonomy, input and output."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import SparkSession

from hierspark.errors import InputError
from hierspark.options.jobs import Job, PredictJob, RunJob
from hierspark.pipeline.cross_validate import cross_validate
from hierspark.pipeline.output import open_output
from hierspark.pipeline.run import run, step_jobs
from hierspark.pipeline.steps import STEP_FUNCTIONS, Outcome
from hierspark.spark import columns
from hierspark.spark.locations import locate
from hierspark.spark.session import spark_session
from hierspark.spark.sources import read_sources
from hierspark.storage.location import TABLE, ArrowLocation, Location
from hierspark.taxonomy import Taxonomy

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
    taxonomy = _read_taxonomy(job)
    if isinstance(job, RunJob):
        step_jobs(job, job.output)  # refuses bad options before Spark starts
    with spark_session(f"hierspark {job.name}", job.master, job.remote) as spark:
        with open_output(spark, job, _inputs(spark, job)) as out:
            rows = columns.where(read_sources(spark, job.input), job.where)
            outcome = _FUNCTIONS[job.name](job, rows, taxonomy, out)
        return replace(outcome, summary=f"{outcome.summary}\nOutput: {out.staging.target}")


def _read_taxonomy(job: Job) -> Taxonomy | None:
    if job.taxonomy is not None:
        return Taxonomy.read(job.taxonomy, names=job.names)
    if isinstance(job, PredictJob) and job.model and not job.names:
        return None
    raise InputError("--taxonomy is required: a child,parent CSV file, or Clus ARFF.")


def _inputs(spark: SparkSession, job: Job) -> list[Location | str]:
    """All that the job reads or appends to, which its output must never replace."""
    sources: list[str] = []
    for options in (job.values(), *(getattr(job, "steps", None) or {}).values()):
        sources += [text.partition("=")[2] for text in _listed(options.get("predictions"))]
        sources += [text for name in _NAMING_INPUTS for text in _listed(options.get(name))]
    paths = [source for source in sources if source != "self" and not source.startswith(TABLE)]
    files = [ArrowLocation.of(file) for file in (job.taxonomy, job.names) if file]
    tables = [source.removeprefix(TABLE) for source in sources if source.startswith(TABLE)]
    return [*tables, *files, *(locate(spark, path) for path in paths)]


def _listed(value: object) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list | tuple) else [value]) if each]
