"""Running a job that reads rows: opening its session, taxonomy, inputs and output."""

from dataclasses import replace

import pandas as pd

from hierspark.features.encoder import Encoder
from hierspark.mlflow.flavour import fetch_model
from hierspark.model.classifier import Model
from hierspark.options.evaluation import RecordingOptions
from hierspark.options.jobs import (
    CheckLabelsJob,
    CrossValidateJob,
    EvaluateJob,
    Job,
    ModelJob,
    MonitorJob,
    PredictJob,
    RunJob,
    SampleJob,
    TrainJob,
)
from hierspark.options.prediction import is_mlflow_uri
from hierspark.options.training import TrainOptions
from hierspark.pipeline.check_labels import check_labels
from hierspark.pipeline.cross_validate import cross_validate
from hierspark.pipeline.evaluation import check_recording, evaluation_step
from hierspark.pipeline.inputs import Inputs, read_rows, reference_rows, with_taxonomy
from hierspark.pipeline.job_sources import OWN_OUTPUT, JobSources
from hierspark.pipeline.monitoring import monitor_step
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output, open_output
from hierspark.pipeline.plan import plan_steps
from hierspark.pipeline.run import run
from hierspark.pipeline.sampling import sample_step
from hierspark.pipeline.steps import STEP_FUNCTIONS, model_of, predict
from hierspark.pipeline.tracking import check_model_logging
from hierspark.spark.runtime.session import spark_session
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.readers.reading import needs_spark, read


def launch(job: Job) -> Outcome:
    """Run a job. Its output appears whole or not at all."""
    # Spark starts slowly, so a local taxonomy, a run's steps and an encoder are checked first.
    has_local_taxonomy = not any(needs_spark(file) for file in (job.taxonomy, job.names) if file)
    taxonomy = _read_taxonomy(job) if has_local_taxonomy else None
    steps = plan_steps(job, OWN_OUTPUT) if isinstance(job, RunJob) else ()
    last_step = steps[-1] if steps else job
    for options in (job, *steps):
        if isinstance(options, TrainOptions) and options.embed:
            Encoder.fetch(options.embed)
    if isinstance(job, TrainJob):
        check_model_logging(job)
    fetched = _fetch_from_mlflow(job)

    with spark_session(f"hierspark {job.name}", job.master, job.remote) as spark:
        if not has_local_taxonomy:
            taxonomy = _read_taxonomy(job)
        with open_output(spark, job, JobSources.of_job(spark, job, steps)) as out:
            earlier_runs = None
            if isinstance(last_step, RecordingOptions):
                earlier_runs = check_recording(spark, last_step)
            tables = [read_rows(spark, sources, job) for sources in job.tables]
            inputs = with_taxonomy(tables, taxonomy or (fetched.taxonomy if fetched else None), job)
            outcome = _compute(job, inputs, out, earlier_runs, fetched)
    summary = f"{outcome.summary}\nOutput: {out.staging.target}"
    return replace(outcome, summary=summary, failures=tuple(out.failures))


def _compute(
    job: Job, inputs: Inputs, out: Output, earlier_runs: pd.DataFrame | None, fetched: Model | None
) -> Outcome:
    """Do the job's own work. `earlier_runs` is the history that its evaluation will extend."""
    if isinstance(job, RunJob):
        return run(job, inputs, out, earlier_runs)
    (rows,) = inputs.tables
    if isinstance(job, MonitorJob | SampleJob):
        spark, taxonomy = out.cluster.spark, inputs.taxonomy
        source, labelled = (
            model_of(job, spark, taxonomy, fetched) or taxonomy,
            reference_rows(spark, taxonomy, job),
        )
        if isinstance(job, SampleJob):
            return sample_step(job, rows, labelled, source, out)
        return monitor_step(job, rows, labelled, source, out, earlier_runs)
    if isinstance(job, PredictJob):
        return predict(job, rows, inputs.taxonomy, out, fetched)
    if isinstance(job, CheckLabelsJob):
        return check_labels(job, rows, inputs.taxonomy, out, earlier_runs)
    if isinstance(job, CrossValidateJob):
        return cross_validate(job, rows, inputs.taxonomy, out, earlier_runs)
    if isinstance(job, EvaluateJob):
        return evaluation_step(job, rows, inputs.taxonomy, out, earlier_runs)
    return STEP_FUNCTIONS[job.name](job, rows, inputs.taxonomy, out)


def _fetch_from_mlflow(job: Job) -> Model | None:
    """Load a `--model` that MLflow holds. That is done once, since an alias can move."""
    if isinstance(job, ModelJob) and job.model and is_mlflow_uri(job.model):
        return fetch_model(job.model, job.allow_pickle, job.embed)
    return None


def _read_taxonomy(job: Job) -> Taxonomy | None:
    return None if job.taxonomy is None else read(job.taxonomy, job).told()
