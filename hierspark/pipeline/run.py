"""``run``: every step in turn, each feeding the next."""

from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.options.base import flag, specs
from hierspark.options.jobs import STEPS, CostMatrixJob, EvaluateJob, Job, RunJob, TrainJob
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.pipeline.rehearsal import rehearse
from hierspark.pipeline.resume import Resumption
from hierspark.pipeline.steps import STEP_FUNCTIONS
from hierspark.report.progress import log
from hierspark.spark import columns
from hierspark.spark.features import feature_columns
from hierspark.spark.relabelling import maps_of_others
from hierspark.taxonomy import Taxonomy

_SET_BY_RUN = (
    *("taxonomy", "input", "output", "overwrite", "master", "remote", "model"),
    *("level_cols", "label_map", *specs(TaxonomyOptions)),
)
_PREDICTED = {None, "id", "label", "prediction", "path", "confidence"}
_SPLIT_RESOLUTION = 2**30


def run(
    job: RunJob, rows: DataFrame, taxonomy: Taxonomy, out: Output, test: DataFrame | None = None
) -> Outcome:
    """Train on the costs of the training rows, and evaluate with their marginals."""
    steps = step_jobs(job, out.folder.uri)
    training, test = _split(job, rows, test)
    _check_steps(steps, training, test, taxonomy, out)
    resumption, outcomes = Resumption(out, taxonomy, reuses=not job.fresh), {}
    for number, step in enumerate(steps, 1):
        log.info(f"[{number}/{len(steps)}] {step.name}")
        compute = partial(_compute, step, taxonomy)
        if step.name == "evaluate":  # never skipped: it gates, and adds to the history
            outcome = compute(out.read("predict/predictions"), out.step(step))
        else:
            outcome = resumption.once(step, test if step.name == "predict" else training, compute)
        outcomes[step.name] = outcome
    passed = outcomes["evaluate"].passed
    out.finish(taxonomy_fingerprint=taxonomy.fingerprint, passed=passed)
    return Outcome("\n".join(outcome.summary for outcome in outcomes.values()), passed)


def step_jobs(job: RunJob, folder: str) -> list[Job]:
    """Each step's options: the run's, then the links between steps, then the step's section."""
    links: dict[str, dict[str, Any]] = {
        "train": {"costs_from": f"{folder}/cost-matrix"} if _trains_on_matrix(job) else {},
        "predict": {"model": f"{folder}/train", "input": job.test_input or job.input},
        "evaluate": {
            "input": f"{folder}/predict/predictions",
            "marginals": f"{folder}/marginals",
            "id_col": "id",
            "label_col": "label",
        },
    }
    steps = []
    for step in STEPS:
        section = (job.steps or {}).get(step.name, {})
        if fixed := [name for name in _SET_BY_RUN if name in section]:
            raise InputError(
                f"run sets {flag(fixed[0])} for its steps. Remove it from {step.name}."
            )
        common = job.values(Job) | {"where": None, "output": f"{folder}/{step.name}"}
        steps.append(step.of(common | links.get(step.name, {}) | section))
    *_, predict, evaluate = steps
    assert isinstance(evaluate, EvaluateJob)
    others = [name for name in evaluate.prediction_col if name != "prediction"]
    unsure = [name for name in evaluate.confidence_col if name != "confidence"]
    evaluate = steps[-1] = replace(
        evaluate,
        prediction_col=("prediction", *others),
        confidence_col=("confidence", *unsure),
        label_map=maps_of_others(job, [*others, *evaluate.joined]),
    )
    # What the evaluation reads of the test rows has to pass through the predictions.
    wanted = {*evaluate.slice_col, *others, *unsure, evaluate.weight_col} - _PREDICTED
    wanted |= set(evaluate.scores_col) - {"", "scores"}
    steps[-2] = replace(predict, keep_col=(*predict.keep_col, *sorted(map(str, wanted))))
    return steps


def _compute(step: Job, taxonomy: Taxonomy, rows: DataFrame, out: Output) -> Outcome:
    return STEP_FUNCTIONS[step.name](step, columns.where(rows, step.where), taxonomy, out)


def _check_steps(
    steps: list[Job], training: DataFrame, test: DataFrame, taxonomy: Taxonomy, out: Output
) -> None:
    """Refuse now what a later step would refuse after all the work before it."""
    _, costs, train, predict, evaluate = steps
    assert isinstance(costs, CostMatrixJob)
    assert isinstance(train, TrainJob)
    assert isinstance(evaluate, EvaluateJob)
    if train.costs_from:
        train.require_usable_costs("The run's cost matrix", costs.cost_kind, costs.layout)
    for rows in (training, test):
        feature_columns(rows, train.feature_names, is_text=bool(train.text_col))
    as_given = {"id_col": predict.id_col, "label_col": predict.label_col, "scores_col": ()}
    rehearse(
        out.cluster,
        test,
        taxonomy,
        evaluate.of(evaluate.values() | as_given | {"marginals": "self"}),
    )


def _trains_on_matrix(job: RunJob) -> bool:
    section = (job.steps or {}).get("train", {})
    return "costs_col" not in section and section.get("learner") not in ("binarized", "split")


def _split(job: RunJob, rows: DataFrame, test: DataFrame | None) -> tuple[DataFrame, DataFrame]:
    if job.test_fraction is None:
        assert test is not None
        for option in ("id_col", "label_col"):  # now, and not after training
            columns.require(test, getattr(job, option), option)
        return rows, test
    # The constant keeps this hash independent of the one that deals rows into a scan's blocks.
    row_hash = F.xxhash64(
        F.lit("split"), F.lit(job.seed).cast("long"), columns.spelled(rows, job.id_col, "id_col")
    )
    is_test = F.pmod(row_hash, F.lit(_SPLIT_RESOLUTION)) < job.test_fraction * _SPLIT_RESOLUTION
    return rows.where(~is_test), rows.where(is_test)
