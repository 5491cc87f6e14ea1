"""Running a job: its session, taxonomy, input and output."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from pyspark.sql import SparkSession

from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.jobs import Job, RunJob
from hierspark.options.training import TrainOptions
from hierspark.pipeline.cross_validate import cross_validate
from hierspark.pipeline.evaluation import check_recording
from hierspark.pipeline.inputs import read_rows, with_taxonomy
from hierspark.pipeline.job_sources import Sources
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import open_output
from hierspark.pipeline.plan import plan_steps
from hierspark.pipeline.run import run
from hierspark.pipeline.steps import STEP_FUNCTIONS
from hierspark.spark.runtime.session import spark_session
from hierspark.storage.costs import COSTS
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.readers.reading import needs_spark, read

_FUNCTIONS: dict[str, Callable[..., Outcome]] = {
    **STEP_FUNCTIONS,
    "run": run,
    "cross-validate": cross_validate,
}
_UNWRITTEN = "<output>"  # stands for the folder through which a run's steps feed one another


def launch(job: Job) -> Outcome:
    """Run `job`. Its output appears whole or not at all."""
    # What needs no Spark is refused before Spark starts.
    is_local = not any(needs_spark(file) for file in (job.taxonomy, job.names) if file)
    taxonomy = _read_taxonomy(job) if is_local else None
    steps = _steps(job)
    with spark_session(f"hierspark {job.name}", job.master, job.remote) as spark:
        taxonomy = taxonomy if is_local else _read_taxonomy(job)
        with open_output(spark, job, _sources(spark, steps)) as out:
            for step in steps:
                if isinstance(step, EvaluateOptions):
                    check_recording(spark, step)
            tables = [read_rows(spark, each, job) for each in job.tables]
            given = with_taxonomy(tables, taxonomy, job)
            rows, *test = given.tables
            outcome = _FUNCTIONS[job.name](job, rows, given.taxonomy, out, *test)
        summary = f"{outcome.summary}\nOutput: {out.staging.target}"
        return replace(outcome, summary=summary, failures=tuple(out.failures))


def _steps(job: Job) -> list[Job]:
    """The job itself, and the steps of a run, whose options this checks."""
    return [job, *plan_steps(job, _UNWRITTEN)] if isinstance(job, RunJob) else [job]


def _sources(spark: SparkSession, steps: list[Job]) -> Sources:
    """All that a job, which is the first of `steps`, reads, appends to or works in."""
    names: list[str | None] = []
    rows: list[str | None] = []
    for step in steps:
        names += *step.sources, step.scratch
        rows += chain(*step.tables)
        if isinstance(step, TrainOptions) and step.costs_from:
            rows.append(f"{step.costs_from}/{COSTS}")
        if isinstance(step, EvaluateOptions):
            rows += step.joined.values()

    def external(given: list[str | None]) -> list[str]:
        return [name for name in dict.fromkeys(given) if name and not name.startswith(_UNWRITTEN)]

    return Sources(spark, external(names), steps[0].small_files, rows=external(rows))


def _read_taxonomy(job: Job) -> Taxonomy | None:
    return None if job.taxonomy is None else read(job.taxonomy, job).told()
