"""`hierspark.monitor` and `hierspark.sample`."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, Literal

from pyspark.sql import DataFrame

from hierspark.api.arguments import PathLike, as_model, prepare, record_or_warn
from hierspark.errors import InputError
from hierspark.io.stored_output import StoredOutput
from hierspark.model.classifier import Model
from hierspark.options.jobs import SampleJob
from hierspark.options.naming import python_names
from hierspark.options.unlabelled import MonitorOptions, ReferenceOptions, SampleOptions
from hierspark.pipeline.evaluation import check_recording, recorders
from hierspark.pipeline.inputs import reference_rows
from hierspark.pipeline.job_sources import JobSources
from hierspark.pipeline.monitoring import Monitoring, monitor_rows
from hierspark.pipeline.output import open_output
from hierspark.pipeline.sampling import SAMPLE, sample_step
from hierspark.spark.io.stored_tables import read_stored_table
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.columns import require_spark_frame
from hierspark.spark.unlabelled.reference import calibrated_predictor
from hierspark.spark.unlabelled.sampling import draw_sample
from hierspark.taxonomy import Taxonomy


@python_names(input="df")
def monitor(
    df: DataFrame,
    model: Model | PathLike | Taxonomy,
    *,
    slice_col: str | Sequence[str] = (),
    gate: str | Sequence[str] = (),
    history: PathLike | None = None,
    run_id: str | None = None,
    mlflow_experiment: str | None = None,
    reference: DataFrame | PathLike | None = None,
    scores_col: str | None = None,
    scores_kind: Literal["subtree", "label"] | None = None,
    label_sets: bool = False,
    marginals: DataFrame | PathLike | None = None,
    decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
    threshold: float | None = None,
    correctness: float | None = None,
    min_mass: float | None = None,
    leaves_only: bool = False,
    penalties: Any = None,
    text_col: str | Sequence[str] = (),
    features_col: str | Sequence[str] = (),
    embed: PathLike | None = None,
    id_col: str = "id",
    label_col: str = "label",
    label_separator: str | None = None,
    on_invalid: Literal["error", "skip"] = "error",
    where: str | None = None,
    seed: int = 0,
    scratch: PathLike | None = None,
) -> Monitoring:
    """Estimate a model's risk and accuracy on rows without labels, and find what has changed.

    The estimates assume that the model's probabilities still mean what they did. `sample` and
    `evaluate` check that.

    Parameters
    ----------
    df : DataFrame
        The rows. They need no labels.
    model : Model, path or Taxonomy
        The model or its folder. With `scores_col`, the taxonomy of the scores.
    slice_col : str or list of str, optional
        Columns whose values are also estimated apart.
    gate : str or list of str, optional
        Conditions that decide `passed`, such as `"estimated_risk<=2.5"` or `"novelty<=0.1"`.
    history, run_id, mlflow_experiment
        Where the metrics are recorded, as in `evaluate`. The two may share a history.
    reference : DataFrame or path, optional
        Labelled rows that the model has not seen. The default is those that its training held out.
    scores_col, scores_kind, label_sets, marginals
        Another system's scores, as in `decode_scores`. They need a `reference` with the same
        column, whose labels weigh the edges if there are no `marginals`.
    decode, threshold, correctness, min_mass, leaves_only, penalties
        How the predictions are made, as in `predict`.
    text_col, features_col, embed, id_col, where, seed, scratch
        As in `predict` and `train`.
    label_col, label_separator, on_invalid
        How the labels of `reference` are read.

    Returns
    -------
    Monitoring
        The metrics and other tables, in pandas. A notebook shows it as the report.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> rows = [(i, f"{label} {i}", label) for i, label in enumerate(["tea", "jam"] * 100)]
    >>> df = spark.createDataFrame(rows, ["id", "text", "label"])
    >>> model = hierspark.train(df, taxonomy, text_col="text", c=1, node_text="none")
    >>> hierspark.monitor(df.drop("label"), model, gate="estimated_accuracy>=0.9").passed
    True
    """
    options = MonitorOptions.of_arguments(locals())
    cluster, rows, labelled, source = _prepare(df, model, options)
    earlier_runs = check_recording(cluster.spark, options)
    with closing(cluster):
        result = monitor_rows(cluster, rows, labelled, source, options, earlier_runs)
    record_or_warn(recorders(result))
    return result


@python_names(input="df")
def sample(
    df: DataFrame,
    model: Model | PathLike | Taxonomy,
    *,
    budget: int,
    goal: Literal["measure", "improve"] = "measure",
    output: PathLike | None = None,
    overwrite: bool = False,
    keep_col: str | Sequence[str] = (),
    reference: DataFrame | PathLike | None = None,
    scores_col: str | None = None,
    scores_kind: Literal["subtree", "label"] | None = None,
    label_sets: bool = False,
    marginals: DataFrame | PathLike | None = None,
    decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
    threshold: float | None = None,
    correctness: float | None = None,
    min_mass: float | None = None,
    leaves_only: bool = False,
    penalties: Any = None,
    text_col: str | Sequence[str] = (),
    features_col: str | Sequence[str] = (),
    embed: PathLike | None = None,
    id_col: str = "id",
    label_col: str = "label",
    label_separator: str | None = None,
    on_invalid: Literal["error", "skip"] = "error",
    where: str | None = None,
    seed: int = 0,
    scratch: PathLike | None = None,
) -> DataFrame:
    """Choose rows for people to label.

    Parameters
    ----------
    df : DataFrame
        The rows. They need no labels.
    model : Model, path or Taxonomy
        The model or its folder. With `scores_col`, the taxonomy of the scores.
    budget : int
        The number of rows to choose.
    goal : {"measure", "improve"}, default="measure"
        Choose rows from which `evaluate` can estimate the whole table's metrics, or doubtful and
        varied ones to train on.
    output : path, optional
        Also write the folder of the `sample` job, with the workbook `to_label.xlsx`. That folder is
        what `evaluate` takes as `sample`.
    overwrite : bool, default=False
        Whether to replace an earlier output of hierspark.
    keep_col : str or list of str, optional
        Further columns to show in the workbook.
    reference : DataFrame or path, optional
        Labelled rows that the model has not seen. The default is those that its training held out.
    scores_col, scores_kind, label_sets, marginals
        Another system's scores, as in `decode_scores`. They need a `reference` with the same
        column, whose labels weigh the edges if there are no `marginals`.
    decode, threshold, correctness, min_mass, leaves_only, penalties
        How the predictions are made, as in `predict`.
    text_col, features_col, embed, id_col, where, seed, scratch
        As in `predict` and `train`.
    label_col, label_separator, on_invalid
        How the labels of `reference` are read.

    Returns
    -------
    DataFrame
        The chosen rows with their `prediction` and `inclusion_probability`, and what the model
        expects of each.

    Examples
    --------
    >>> import tempfile
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> rows = [(i, f"{label} {i}", label) for i, label in enumerate(["tea", "jam"] * 100)]
    >>> df = spark.createDataFrame(rows, ["id", "text", "label"])
    >>> model = hierspark.train(df, taxonomy, text_col="text", c=1, node_text="none")
    >>> folder = tempfile.mkdtemp() + "/audit"
    >>> chosen = hierspark.sample(df, model, budget=20, output=folder)
    >>> audit = hierspark.evaluate(chosen.select("id", "label"), taxonomy, sample=folder)
    >>> audit.facts["rows"]["sampled"], audit.facts["rows"]["population"]
    (20, 200)
    """
    options = SampleOptions.of_arguments(locals())
    cluster, rows, labelled, source = _prepare(df, model, options)
    if output is None:
        with closing(cluster):
            predictor, _ = calibrated_predictor(cluster, rows, labelled, source, options)
            return draw_sample(cluster, predictor, options).df

    # A job must name its sources, but here they are only shown in run.json.
    shown = {"taxonomy" if options.scores_col else "model": "an object", "input": "DataFrame"}
    job = SampleJob.of(options.values() | shown | {"output": output, "overwrite": overwrite})
    sources = JobSources(cluster.spark, options.sources, options.small_files, [df])
    with open_output(cluster.spark, job, sources) as out:
        sample_step(options, rows, labelled, source, out)
    return read_stored_table(cluster.spark, StoredOutput.open(out.staging.target, SAMPLE), SAMPLE)


def _prepare(
    df: DataFrame, model: Model | PathLike | Taxonomy, options: ReferenceOptions
) -> tuple[Cluster, DataFrame, DataFrame | None, Model | Taxonomy]:
    """Return the cluster, the rows, any reference rows, and the model or taxonomy."""
    require_spark_frame(df)
    if isinstance(model, Taxonomy) != bool(options.scores_col):
        raise InputError("Pass a model, or else a Taxonomy together with --scores-col.")
    source = model if isinstance(model, Taxonomy) else as_model(model, df.sparkSession)
    taxonomy = source if isinstance(source, Taxonomy) else source.taxonomy
    cluster, rows, _ = prepare(df, taxonomy, options)
    return cluster, rows, reference_rows(cluster.spark, taxonomy, options), source
