"""`hierspark.evaluate`."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Literal

import pandas as pd
from pyspark.sql import DataFrame

from hierspark.api.arguments import PathLike, prepare, record_or_warn
from hierspark.errors import HiersparkWarning
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.naming import python_names
from hierspark.pipeline.evaluation import Evaluation, check_recording, evaluate_rows, recorders
from hierspark.taxonomy import Taxonomy

_CALLER = 3  # the stack level of the user's line, beyond the decorator


@python_names(input="df")
def evaluate(
    df: DataFrame,
    taxonomy: Taxonomy | None,
    *,
    prediction_col: str | Sequence[str] = (),
    predictions: str | Sequence[str] = (),
    ranked: bool = False,
    text_col: str | Sequence[str] = (),
    confidence_col: str | Sequence[str] = (),
    scores_col: str | Sequence[str] = (),
    slice_col: str | Sequence[str] = (),
    weight_col: str | None = None,
    id_col: str = "id",
    label_col: str = "label",
    label_separator: str | None = None,
    level_cols: str | Sequence[str] = (),
    label_map: str | Sequence[str] = (),
    where: str | None = None,
    on_invalid: Literal["error", "skip"] = "error",
    marginals: DataFrame | PathLike | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    smoothing: float | None = None,
    penalties: DataFrame | pd.DataFrame | PathLike | None = None,
    estimator: Literal["exact", "scan", "plug-in", "landing-strip"] = "exact",
    permutations: int | None = None,
    landing_rows: int = 1000000,
    node_distances: PathLike | None = None,
    dummy: Literal["root", "farthest"] = "root",
    sample: PathLike | None = None,
    gate: str | Sequence[str] = (),
    champion: str | None = None,
    history: PathLike | None = None,
    run_id: str | None = None,
    mlflow_experiment: str | None = None,
    seed: int = 0,
    scratch: PathLike | None = None,
    keep_col: str | Sequence[str] = (),
) -> Evaluation:
    """Score the predictions of one or more classifiers, compare them, and check quality gates.

    A prediction that is null or outside the taxonomy is scored as the root, with a warning. If the
    history or MLflow fails once the work is done, there is a warning and the result is returned.

    Parameters
    ----------
    df : DataFrame
        The true labels and the predictions.
    taxonomy : Taxonomy or None
        The taxonomy of the labels. With None, it is that of `marginals`, or else the one that the
        labels imply, as paths or as `level_cols`.
    prediction_col : str or list of str, optional
        The columns of predictions. Each names its classifier. The default is `"prediction"`.
    predictions : str or list of str, optional
        Classifiers whose predictions are in other tables, as `"NAME=SOURCE"`. They are joined by
        `id_col`.
    ranked : bool, default=False
        Whether an array of predictions, or text split at `label_separator`, is a ranking with the
        best first, and not a label set. The usual metrics then score its first entry, and
        `top_K_accuracy` and `top_K_risk` the best of its first K. It also reads the column `top_k`
        of `predict`.
    text_col : str or list of str, optional
        Columns of text. The examples in the report show their first 300 characters.
    confidence_col : str or list of str, optional
        The confidence, from 0 to 1, of each classifier in turn.
    scores_col : str or list of str, optional
        The node scores of each classifier in turn, for `auprc`, `log_loss` and
        `calibration_error`; `""` for one that has none. The default is `"scores"`, if there is
        such a column.
    slice_col : str or list of str, optional
        Columns whose values are also scored apart.
    weight_col : str, optional
        A column of row weights. They apply to the means, and not to the marginals.
    id_col : str, default="id"
        The column that identifies a row.
    label_col : str, default="label"
        The column of true labels: one label, or an array of labels, in each row.
    label_separator : str, optional
        The text at which a string is split into a set of labels.
    level_cols : str or list of str, optional
        A column for each level of the label from the top, in place of `label_col`.
    label_map : str or list of str, optional
        Files with the columns `old` and `new`, which replace retired or merged ids. `"COLUMN=FILE"`
        applies a file to one column.
    where : str, optional
        A SQL condition. Only the rows that meet it are used.
    on_invalid : {"error", "skip"}, default="error"
        Whether a null or unknown true label raises an error, or its row is left out with a warning.
    marginals : DataFrame or path, optional
        The counts that weigh the edges: the result of `label_marginals`, or the output folder of a
        job. By default, and with `"self"`, they are those of `df`. They also supply the defaults of
        `interior_labels` and `smoothing`.
    interior_labels : {"node", "leaf"}, optional
        Whether a row with an interior label stays at that node, or moves to a leaf added below it.
        The default is `"node"`.
    smoothing : float, optional
        A pseudo-count added to every leaf. The default is 0.
    penalties : path, DataFrame or pandas.DataFrame, optional
        A table of `node` and any of `missed`, `wrong`, `missed_cost` and `wrong_cost`, which price
        mistakes. It adds the metric `business_risk` and the table `penalised_nodes`.
    estimator : {"exact", "scan", "plug-in", "landing-strip"}, default="exact"
        How the calibrated risk is estimated. Beside a scan or the landing strip, the business risk
        is exact.
    permutations : int, optional
        The number of scans to average. The default is 8.
    landing_rows : int, default=1000000
        The most rows that the landing strip estimator reads.
    node_distances : path, optional
        For `structured_distance`: a CSV file with the columns `first`, `second` and `distance`, in
        place of level weights.
    dummy : {"root", "farthest"}, default="root"
        For `structured_distance`: where the label that pads the smaller set stands.
    sample : path, optional
        The output of `sample`. `df` then holds `id` and `label` for its rows, and the metrics
        estimate the whole table that they came from, under the model's marginals.
    gate : str or list of str, optional
        Conditions that decide `passed`, such as `"calibrated_risk<=2.5"` or `"ours:accuracy>=0.9"`.
    champion : str, optional
        A classifier's name. `passed` is false if another's risk is significantly higher: its
        business risk if there are `penalties`, and else its calibrated risk.
    history : str or path, optional
        A folder or `"table:NAME"` to append the metrics to. It needs `marginals` and `run_id`.
    run_id : str, optional
        This run's name in the history. A rerun with the same name replaces it.
    mlflow_experiment : str, optional
        An MLflow experiment to log the metrics and the report to.
    seed : int, default=0
        The seed of everything random.
    scratch : path, optional
        A folder for working data that every executor can reach. Only needed where Spark cannot
        cache, as on Databricks serverless.
    keep_col : str or list of str, optional
        Accepted, so that one set of options serves every step, and not used.

    Returns
    -------
    Evaluation
        The metrics and other tables, in pandas. A notebook shows it as the report.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges(
    ...     [("food", None), ("toys", None), ("tea", "food"), ("jam", "food")]
    ... )
    >>> rows = [("tea", "tea"), ("jam", "food"), ("toys", "toys"), ("toys", "toys")] * 50
    >>> df = spark.createDataFrame(rows, ["label", "prediction"])
    >>> result = hierspark.evaluate(df, taxonomy, gate="accuracy>=0.7")
    >>> metrics = result.metrics.set_index(["classifier", "metric"]).value
    >>> round(float(metrics["prediction", "calibrated_risk"]), 2)
    0.17
    >>> result.passed
    True
    """
    options = EvaluateOptions.of_arguments(locals())
    cluster, rows, taxonomy = prepare(df, taxonomy, options)
    earlier_runs = check_recording(cluster.spark, options)
    with closing(cluster):
        result = evaluate_rows(cluster, rows, taxonomy, options, earlier_runs)
    for caution in result.cautions:
        warnings.warn(caution, HiersparkWarning, stacklevel=_CALLER)
    record_or_warn(recorders(result))
    return result
