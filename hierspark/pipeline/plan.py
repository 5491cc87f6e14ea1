"""Planning a `run`: the options of each step, which link it to the steps before it."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from hierspark.errors import InputError
from hierspark.learners.base.sklearn_classifiers import make_estimator
from hierspark.learners.base.sklearn_weights import weight_parameters
from hierspark.options import jobs
from hierspark.options.base import flag, specs
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.spark.labels.relabelling import maps_of_others

Step = TypeVar("Step", bound=jobs.Job)

# The options that a step's section in the config file may not set.
_SET_BY_RUN = (
    *("taxonomy", "input", "output", "overwrite", "master", "remote", "model"),
    *("level_cols", "label_map", "no_header", "quoting", "sheet", *specs(TaxonomyOptions)),
)
_PREDICTION_COLUMNS = {"id", "label", "prediction", "path", "confidence"}  # `predict` writes these


class Plan(NamedTuple):
    """The options of the five steps, in the order in which they run."""

    marginals: jobs.MarginalsJob
    costs: jobs.CostMatrixJob
    train: jobs.TrainJob
    predict: jobs.PredictJob
    evaluate: jobs.EvaluateJob


def plan_steps(job: jobs.RunJob, folder: str) -> Plan:
    """Build and check the options of each step, which writes a subfolder of `folder`.

    A step starts from the options that all jobs share. The links to earlier steps override those,
    and the step's own entry in `job.steps` overrides both.
    """
    sections = job.steps or {}

    def build(step: type[Step], **links: Any) -> Step:
        section = sections.get(step.name, {})
        for name in _SET_BY_RUN:
            if name in section:
                raise InputError(
                    f"run sets {flag(name)} for its steps. Remove it from {step.name}."
                )
        # The run has applied its own --where by the time that a step gets the rows.
        shared = job.values(jobs.Job) | {"where": None, "output": f"{folder}/{step.name}"}
        return step.of(shared | links | section)

    marginals = build(jobs.MarginalsJob)

    # The label layout has no row for each input row, so it must not inherit --keep-col.
    costs = build(jobs.CostMatrixJob, keep_col=())
    if costs.layout != "label":
        costs = build(jobs.CostMatrixJob)

    if sections.get("train", {}).keys() & {"mlflow_experiment", "register_as"}:
        raise InputError(
            "run logs only its evaluation to MLflow. Drop --register-as, and --mlflow-experiment "
            "from the section train. The train job logs a model."
        )
    train = build(jobs.TrainJob)
    if train.reads_costs and not train.costs_col and _can_weigh_rows(train):
        train = build(jobs.TrainJob, costs_from=costs.output)

    predict = build(jobs.PredictJob, model=train.output, input=job.test_input or job.input)
    evaluate = build(
        jobs.EvaluateJob,
        input=f"{predict.output}/predictions",
        marginals=marginals.output,
        id_col="id",
        label_col="label",
        text_col=predict.text_col or train.text_col,
    )
    evaluate = _with_own_predictions(evaluate, job)
    top_k = "top_k" if predict.top_k else None  # which `predict` writes itself
    copied = [name for name in _test_columns_read_by(evaluate) if name != top_k]
    predict = replace(predict, keep_col=(*predict.keep_col, *copied))
    return Plan(marginals, costs, train, predict, evaluate)


def _can_weigh_rows(train: jobs.TrainJob) -> bool:
    """Return whether the base takes sample weights. If not, training warns that it has no costs."""
    return (
        train.has_built_in_base
        or weight_parameters(make_estimator(train.base, train.base_param))[1]
    )


def _with_own_predictions(evaluate: jobs.EvaluateJob, job: jobs.RunJob) -> jobs.EvaluateJob:
    """Put the run's own model first among the classifiers, and map only the others' labels."""
    other_predictions = [name for name in evaluate.prediction_col if name != "prediction"]
    other_confidences = [name for name in evaluate.confidence_col if name != "confidence"]
    return replace(
        evaluate,
        prediction_col=("prediction", *other_predictions),
        confidence_col=("confidence", *other_confidences),
        label_map=maps_of_others(job, [*other_predictions, *evaluate.joined]),
    )


def _test_columns_read_by(evaluate: jobs.EvaluateJob) -> list[str]:
    """List the columns of the test rows that `predict` must copy for the evaluation."""
    names = {*evaluate.slice_col, *evaluate.prediction_col, *evaluate.confidence_col}
    if evaluate.weight_col is not None:
        names.add(evaluate.weight_col)
    other_scores = set(evaluate.scores_col) - {"", "scores"}
    return sorted((names - _PREDICTION_COLUMNS) | other_scores)
