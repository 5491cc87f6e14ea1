"""Selecting the true labels and every classifier's predictions into one narrow DataFrame.

A classifier's predictions are a column of the input, or are *joined* by id from another table
(`--predictions`). In column names, J is the position of a classifier or of a slice column.
"""

from dataclasses import dataclass, replace

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.evaluation.grouped_counts import CONFIDENCE_BINS
from hierspark.evaluation.metrics import MAX_RANKS
from hierspark.evaluation.row_weights import weight_unit
from hierspark.options.evaluation import EvaluateOptions
from hierspark.spark.evaluation.examples import example_text
from hierspark.spark.io.sources import read_sources
from hierspark.spark.labels.counting import label_of
from hierspark.spark.labels.ids import require_unique_ids
from hierspark.spark.labels.numeric_labels import require_unambiguous
from hierspark.spark.labels.relabelling import mapped, require_mapped_columns
from hierspark.spark.runtime import arrow, columns, text_numbers
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

ID_METRICS = ("missing_ids", "extra_ids")


@dataclass(frozen=True)
class OutcomeRows:
    """The columns that an evaluation reads, with a row for each row of the input.

    Attributes
    ----------
    df : DataFrame
        `label`, `prediction_J` and `slice_J` as text. Where the input has them, also `id`,
        `weight` in a unit of its own, `confidence_J` as a bin number, which is −1 for a value
        outside 0 to 1, and `expected_right_J` as that value itself. With `--ranked`, `ranking_J`
        has the entries of which `prediction_J` is the first. With `--text-col`, there is `text`.
    unmatched_ids : dict of str to dict of str to int
        Each classifier's `ID_METRICS`. Empty unless some classifier is joined.
    scores : dict of str to DataFrame
        `label`, `weight` and `scores`, for each classifier that has node scores.
    texts : DataFrame or None
        `id` and `text`, if the text is in another table than the predictions.
    """

    df: DataFrame
    unmatched_ids: dict[str, dict[str, int]]
    scores: dict[str, DataFrame]
    texts: DataFrame | None = None


def classifier_names(df: DataFrame, options: EvaluateOptions) -> list[str]:
    """List the classifiers: the prediction columns, and then the joined tables."""
    has_default = not options.predictions or columns.lookup(df, "prediction")
    default = ["prediction"] if has_default and "prediction" not in options.joined else []
    return [*(options.prediction_col or default), *options.joined]


def select_outcomes(
    df: DataFrame,
    names: list[str],
    taxonomy: Taxonomy,
    options: EvaluateOptions,
    texts: DataFrame | None = None,
) -> OutcomeRows:
    """Select the columns of the classifiers `names`, joining those that are in other tables."""
    per_classifier = {
        "--confidence-col": options.confidence_col,
        "--scores-col": options.scores_col,
    }
    for flag, column_names in per_classifier.items():
        if len(column_names) > len(names):
            raise InputError(f"There are more {flag} than classifiers. Give at most one each.")
    require_mapped_columns(options, names)
    own = {name: _nodes_column(df, name, options) for name in names if name not in options.joined}
    for name, column in own.items():
        if name != options.label_col:
            df = mapped(df, column, name, options, taxonomy)
            require_unambiguous(df, column, taxonomy)

    selected = [label_of(df, options).alias("label")]
    for j, name in enumerate(options.slice_col):
        selected.append(columns.as_text(df, name, "slice_col").alias(f"slice_{j}"))
    if options.weight_col and options.on_invalid == "skip":  # a skipped row needs no weight
        selected.append(text_numbers.numbers(df, options.weight_col, "weight_col").alias("weight"))
    elif options.weight_col:
        weights = text_numbers.weights(df, options.weight_col, options.id_col)
        selected.append(weights.alias("weight"))
    if options.joined or options.id_col != "id" or columns.lookup(df, "id"):
        selected.append(columns.as_text(df, options.id_col, "id_col").alias("id"))
    if options.text_col and texts is None:
        selected.append(example_text(df, options.text_col))
    for j, name in enumerate(names):
        if name in own:
            selected += _classifier_columns(df, own[name], j, options)
    df = df.select(selected)
    if options.weight_col:
        df = _rescale_weights(df)

    unmatched_ids = {}
    if options.joined:
        require_unique_ids(df, F.col("id"), options.id_col)
        unmatched_ids = {name: dict.fromkeys(ID_METRICS, 0) for name in names}
        for name in options.joined:
            joined = _read_joined(df.sparkSession, name, names.index(name), taxonomy, options)
            unmatched_ids[name] = _count_unmatched_ids(df, joined)
            df = df.join(joined, "id", "left")
        # An id without a prediction has the confidence 0.
        prefixes = ("confidence", "expected_right")
        df = df.fillna(0, [name for name in df.columns if name.startswith(prefixes)])

    scored = [j for j in range(len(names)) if f"scores_{j}" in df.columns]
    scores = {names[j]: _select_scores(df, j, len(taxonomy)) for j in scored}
    return OutcomeRows(df.drop(*(f"scores_{j}" for j in scored)), unmatched_ids, scores, texts)


def count_groups(df: DataFrame) -> DataFrame:
    """Group `OutcomeRows.df` by all its columns but `id`, `text`, `weight` and `expected_right_J`.

    Each group gets the sums `rows`, `weight` and `squared_weight`, and the weighted sum of each
    `expected_right_J`. A negative or null weight makes those of weights NaN, so that it is noticed
    without another pass.
    """
    summed = [name for name in df.columns if name.startswith("expected_right")]
    ungrouped = "id", "text", "weight", *summed
    groups = df.groupBy(*(name for name in df.columns if name not in ungrouped))
    rows = F.count("*").alias("rows")
    if "weight" not in df.columns:
        weight = F.col("rows").cast("double")
        sums = (F.sum(name).alias(name) for name in summed)
        return groups.agg(rows, *sums).withColumns({"weight": weight, "squared_weight": weight})
    weight = F.when(F.col("weight") >= 0, F.col("weight")).otherwise(float("nan"))
    return groups.agg(
        rows,
        F.sum(weight).alias("weight"),
        F.sum(weight * weight).alias("squared_weight"),
        *(F.sum(weight * F.col(name)).alias(name) for name in summed),
    )


def _rescale_weights(df: DataFrame) -> DataFrame:
    """Divide `weight` by its `weight_unit`. Bad weights stay as they are, to be refused later."""
    weight = F.col("weight")
    is_positive = (weight > 0) & (weight < float("inf"))  # Spark puts NaN above infinity
    extremes = arrow.collect(df.where(is_positive).agg(F.min(weight), F.max(weight)))
    smallest, largest = extremes.to_pylist()[0].values()
    if largest is None:
        return df
    rescaled = F.when(is_positive, weight / weight_unit(smallest, largest)).otherwise(weight)
    return df.withColumn("weight", rescaled)


def _nodes_column(df: DataFrame, name: str, options: EvaluateOptions) -> str:
    """Name the predicted nodes: the column `name`, or its field if it is a `top_k` of `predict`."""
    field = columns.lookup(df, name)
    entry = getattr(field.dataType, "elementType", None) if field else None
    if not (isinstance(entry, T.StructType) and "node" in entry.names):
        return name
    if not options.ranked:
        raise InputError(
            f"The column {name!r} holds rankings. Add --ranked, or to score them as label sets, "
            f"name {name + '.node'!r}."
        )
    return f"{name}.node"


def _classifier_columns(
    df: DataFrame, name: str, j: int, options: EvaluateOptions, is_joined: bool = False
) -> list[Column]:
    """Select classifier `j`'s predictions from the column `name`, and any confidence and scores."""
    prediction = columns.raw_labels(df, name, "prediction_col", options.label_separator)
    selected = [prediction.alias(f"prediction_{j}")]
    if options.ranked:
        selected = [
            F.substring_index(prediction, MEMBER_SEPARATOR, 1).alias(f"prediction_{j}"),
            F.substring_index(prediction, MEMBER_SEPARATOR, MAX_RANKS).alias(f"ranking_{j}"),
        ]
    if j < len(options.confidence_col):
        confidence = _confidence(df, options.confidence_col[j], options.ranked)
        selected.append(_confidence_bin(confidence).alias(f"confidence_{j}"))
        selected.append(confidence.alias(f"expected_right_{j}"))
    if j < len(options.scores_col):
        scores_col = options.scores_col[j]
    else:
        # The input's `scores` belong to the first classifier, and a joined table's to its own.
        field = columns.lookup(df, "scores") if j == 0 or is_joined else None
        scores_col = field.name if field and _can_hold_scores(field.dataType) else ""
    if scores_col:
        selected.append(_scores_array(df, scores_col).alias(f"scores_{j}"))
    return selected


def _confidence(df: DataFrame, name: str, is_ranked: bool) -> Column:
    """Read a column of confidences, in which null is 0.

    A ranking has that of its first entry, and a set that of its least confident member.
    """
    field = columns.require(df, name, "confidence_col")
    if isinstance(field.dataType, T.ArrayType):
        members = columns.column_of(field)
        confidence = (F.get(members, 0) if is_ranked else F.array_min(members)).cast("double")
    else:
        confidence = text_numbers.numbers(df, name, "confidence_col")
    return F.coalesce(F.nanvl(confidence, F.lit(0.0)), F.lit(0.0))


def _confidence_bin(confidence: Column) -> Column:
    # The tolerance keeps a float32 0.35, which is slightly smaller, in the bin of 0.35.
    bin_number = F.floor(confidence * CONFIDENCE_BINS + 1e-5)
    return F.when((confidence < 0) | (confidence > 1 + 1e-6), -1).otherwise(bin_number)


def _can_hold_scores(dtype: T.DataType) -> bool:
    is_array = isinstance(dtype, T.ArrayType) and isinstance(dtype.elementType, T.NumericType)
    return is_array or isinstance(dtype, VectorUDT)


def _scores_array(df: DataFrame, name: str) -> Column:
    """Convert a column of node scores to arrays of floats or doubles."""
    field = columns.require(df, name, "scores_col")
    column, dtype = columns.column_of(field), field.dataType
    if not _can_hold_scores(dtype):
        raise InputError(
            f"--scores-col {name!r} holds {dtype.simpleString()}, but it needs an array or vector "
            "with a number for each node, as predict writes with --scores."
        )
    if not isinstance(dtype, T.ArrayType):
        return F.when(column.isNotNull(), vector_to_array(column))
    return column if dtype.elementType == T.FloatType() else column.cast("array<double>")


def _select_scores(df: DataFrame, j: int, n_nodes: int) -> DataFrame:
    """Select classifier `j`'s scores. A row with neither scores nor prediction scores all 0."""
    scores = F.col(f"scores_{j}")
    weight = F.col("weight") if "weight" in df.columns else F.lit(1.0)
    is_absent = scores.isNull() & F.col(f"prediction_{j}").isNull()
    scores = F.when(is_absent, F.array_repeat(F.lit(0).cast("float"), n_nodes)).otherwise(scores)
    return df.select("label", weight.alias("weight"), scores.alias("scores"))


def _read_joined(
    spark: SparkSession, name: str, j: int, taxonomy: Taxonomy, options: EvaluateOptions
) -> DataFrame:
    """Read `id` and the columns of the classifier `name`, at position `j`, from its own table."""
    source = options.joined[name]
    df = read_sources(spark, [source], replace(options, on_invalid="error"))
    try:
        id_col = options.id_col if columns.lookup(df, options.id_col) else "id"
        prediction_col = name if columns.lookup(df, name) else "prediction"
        prediction_col = _nodes_column(df, prediction_col, options)
        df = mapped(df, prediction_col, name, options, taxonomy)
        require_unambiguous(df, prediction_col, taxonomy)
        ids = columns.as_text(df, id_col, "id_col").alias("id")
        df = df.select(ids, *_classifier_columns(df, prediction_col, j, options, is_joined=True))
        require_unique_ids(df, F.col("id"), id_col)
    except InputError as error:
        raise InputError(
            f"--predictions {name}={source} needs unique ids and a column 'prediction' or "
            f"{name!r}. {error}"
        ) from error
    return df


def _count_unmatched_ids(df: DataFrame, joined: DataFrame) -> dict[str, int]:
    """Count the ids that are only in `df` (missing), and those only in `joined` (extra)."""
    both = df.select("id", F.lit(1).alias("in_input")).join(
        joined.select("id", F.lit(1).alias("in_joined")), "id", "full"
    )
    counts = both.select(
        (F.count("*") - F.count("in_joined")).alias("missing_ids"),
        (F.count("*") - F.count("in_input")).alias("extra_ids"),
    )
    return dict(arrow.collect(counts).to_pylist()[0])
