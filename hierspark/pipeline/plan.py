"""The options of each step of a ``run``, which link it to the steps before."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from hierspark.errors import InputError
from hierspark.options import jobs
from hierspark.options.base import flag, specs
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.spark.labels.relabelling import maps_of_others

Step = TypeVar("Step", bound=jobs.Job)

_SET_BY_RUN = (
    *("taxonomy", "input", "output", "overwrite", "master", "remote", "model"),
    *("level_cols", "label_map", *specs(TaxonomyOptions)),
)
_PREDICTED = {None, "id", "label", "prediction", "path", "confidence"}


class Plan(NamedTuple):
    """The steps, in their order."""

    marginals: jobs.MarginalsJob
    costs: jobs.CostMatrixJob
    train: jobs.TrainJob
    predict: jobs.PredictJob
    evaluate: jobs.EvaluateJob


def plan_steps(job: jobs.RunJob, folder: str) -> Plan:
    """Each step's options: the run's, then the links between steps, then the step's section."""
    sections = job.steps or {}

    def step(kind: type[Step], **links: Any) -> Step:
        section = sections.get(kind.name, {})
        if fixed := [name for name in _SET_BY_RUN if name in section]:
            raise InputError(
                f"run sets {flag(fixed[0])} for its steps. Remove it from {kind.name}."
            )
        common = job.values(jobs.Job) | {"where": None, "output": f"{folder}/{kind.name}"}
        return kind.of(common | links | section)

    marginals, train = step(jobs.MarginalsJob), step(jobs.TrainJob)
    costs = step(jobs.CostMatrixJob, keep_col=())
    if costs.layout != "label":  # which has no rows to copy the run's columns to
        costs = step(jobs.CostMatrixJob)
    if train.reads_costs and not train.costs_col:
        train = step(jobs.TrainJob, costs_from=costs.output)
    predict = step(jobs.PredictJob, model=train.output, input=job.test_input or job.input)
    evaluate = step(
        jobs.EvaluateJob,
        input=f"{predict.output}/predictions",
        marginals=marginals.output,
        id_col="id",
        label_col="label",
    )
    others = [name for name in evaluate.prediction_col if name != "prediction"]
    unsure = [name for name in evaluate.confidence_col if name != "confidence"]
    evaluate = replace(
        evaluate,
        prediction_col=("prediction", *others),
        confidence_col=("confidence", *unsure),
        label_map=maps_of_others(job, [*others, *evaluate.joined]),
    )
    # What the evaluation reads of the test rows has to pass through the predictions.
    wanted = {*evaluate.slice_col, *others, *unsure, evaluate.weight_col} - _PREDICTED
    wanted |= set(evaluate.scores_col) - {"", "scores"}
    predict = replace(predict, keep_col=(*predict.keep_col, *sorted(map(str, wanted))))
    return Plan(marginals, costs, train, predict, evaluate)
