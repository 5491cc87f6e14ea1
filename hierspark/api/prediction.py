"""`hierspark.predict`."""

from collections.abc import Sequence
from typing import Any, Literal

from pyspark.sql import DataFrame

from hierspark.api.arguments import PathLike, as_model, prepare
from hierspark.model.classifier import Model
from hierspark.options.naming import python_names
from hierspark.options.prediction import PredictOptions
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime.columns import require_spark_frame


@python_names(input="df")
def predict(
    df: DataFrame,
    model: Model | PathLike,
    *,
    decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
    threshold: float | None = None,
    correctness: float | None = None,
    min_mass: float | None = None,
    precision: float | None = None,
    leaves_only: bool = False,
    top_k: int | None = None,
    scores: bool = False,
    penalties: Any = None,
    text_col: str | Sequence[str] = (),
    features_col: str | Sequence[str] = (),
    embed: PathLike | None = None,
    id_col: str = "id",
    keep_col: str | Sequence[str] = (),
    label_col: str = "label",
    label_separator: str | None = None,
    level_cols: str | Sequence[str] = (),
    label_map: str | Sequence[str] = (),
    where: str | None = None,
    scratch: PathLike | None = None,
) -> DataFrame:
    """Classify the rows of a Spark DataFrame, lazily.

    Parameters
    ----------
    df : DataFrame
        The rows, with the feature columns that the model was trained on.
    model : Model or path
        The result of `train` or `load_model`, the folder of a stored model, or MLflow's
        `models:/NAME/VERSION`.
    decode : {"min-risk", "most-likely", "top-down"}, optional
        The node of least expected loss, the most probable label, or the best child at each step.
        The default is `"min-risk"`, but `"top-down"` for the `binarized` and `split` learners.
    threshold : float, optional
        Back off to the deepest ancestor that is at least this probable.
    correctness : float, optional
        Be as specific as possible while this fraction of predictions is the true label or an
        ancestor of it.
    min_mass : float, optional
        Back off from nodes that had less than this fraction of the training rows.
    precision : float, optional
        Add the column `accepted`, so that this fraction of the accepted rows has exactly the right
        label.
    leaves_only : bool, default=False
        Always predict a leaf.
    top_k : int, optional
        Add a column with this many of the most probable labels.
    scores : bool, default=False
        Add a column with the probability of every node's subtree, in index order.
    penalties : str, path or DataFrame, optional
        Minimise the business loss under this table of `node` and any of `missed`, `wrong`,
        `missed_cost` and `wrong_cost`. The default is that of training; `"none"` ignores it.
    text_col : str or list of str, optional
        The columns of text, if they are not named as in training.
    features_col : str or list of str, optional
        The columns of features, if they are not named as in training.
    embed : str or path, optional
        The folder or hub id of the model's sentence encoder, if it is not where it was in
        training. Any other encoder is refused.
    id_col : str, default="id"
        The column that identifies a row.
    keep_col : str or list of str, optional
        Columns to copy to the result.
    label_col : str, default="label"
        The column of true labels. It is copied to the result as `label`, if there is one.
    label_separator : str, optional
        The text at which a string is split into a set of labels.
    level_cols : str or list of str, optional
        A column for each level of the label from the top, in place of `label_col`.
    label_map : str or list of str, optional
        Files with the columns `old` and `new`, which replace retired or merged ids. `"COLUMN=FILE"`
        applies a file to one column.
    where : str, optional
        A SQL condition. Only the rows that meet it are used.
    scratch : path, optional
        A folder that every executor can reach. Spark Connect needs it for a model of over 16 MB.

    Returns
    -------
    DataFrame
        The `predictions` table: `id`, `label` if `df` has one, `prediction`, its `path` and
        `confidence`, `label_probability`, `expected_loss`, and the columns of `keep_col`. If `df`
        has no id, all its columns are kept.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges(
    ...     [("food", None), ("toys", None), ("tea", "food"), ("jam", "food")]
    ... )
    >>> rows = [("green tea", "tea"), ("plum jam", "jam"), ("toy train", "toys")] * 20
    >>> df = spark.createDataFrame(rows, ["text", "label"])
    >>> model = hierspark.train(df, taxonomy, text_col="text")
    >>> new = spark.createDataFrame([(1, "jar of plum jam")], ["id", "text"])
    >>> hierspark.predict(new, model).select("id", "prediction", "path").show()
    +---+----------+----------+
    | id|prediction|      path|
    +---+----------+----------+
    |  1|       jam|food > jam|
    +---+----------+----------+
    <BLANKLINE>
    """
    options = PredictOptions.of_arguments(locals())
    require_spark_frame(df)
    model = as_model(model, df.sparkSession)
    cluster, rows, _ = prepare(df, model.taxonomy, options)
    return Predictor.of_model(rows, model, options).table(cluster, options).frame()
