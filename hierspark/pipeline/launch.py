"""Running a job: its session, taxonomy, input and output."""

from collections.abc import Callable
from dataclasses import replace

from hierspark.options.jobs import Job, RunJob
from hierspark.pipeline.cross_validate import cross_validate
from hierspark.pipeline.inputs import read_rows, with_taxonomy
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import open_output
from hierspark.pipeline.plan import plan_steps
from hierspark.pipeline.run import run
from hierspark.pipeline.steps import STEP_FUNCTIONS
from hierspark.spark.session import spark_session
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.reading import needs_spark, read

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
    sources = _sources(job)
    with spark_session(f"hierspark {job.name}", job.master, job.remote) as spark:
        taxonomy = taxonomy if is_local else _read_taxonomy(job)
        with open_output(spark, job, sources, job.small_files) as out:
            tables = [read_rows(spark, each, job) for each in job.tables]
            given = with_taxonomy(tables, taxonomy, job)
            rows, *test = given.tables
            outcome = _FUNCTIONS[job.name](job, rows, given.taxonomy, out, *test)
        return replace(outcome, summary=f"{outcome.summary}\nOutput: {out.staging.target}")


def _sources(job: Job) -> list[str]:
    """All that the job and its steps read, append to or work in. It checks the steps' options."""
    jobs = [job, *plan_steps(job, _UNWRITTEN)] if isinstance(job, RunJob) else [job]
    named = (source for each in jobs for source in (*each.sources, each.scratch) if source)
    return [source for source in dict.fromkeys(named) if not source.startswith(_UNWRITTEN)]


def _read_taxonomy(job: Job) -> Taxonomy | None:
    return None if job.taxonomy is None else read(job.taxonomy, job).told()
