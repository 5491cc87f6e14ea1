"""Gathering the truth and every classifier's predictions into one narrow table."""

from dataclasses import dataclass, replace

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.evaluation.grouped_counts import CONFIDENCE_BINS
from hierspark.options.base import flag
from hierspark.options.evaluation import EvaluateOptions
from hierspark.spark.io.sources import read_sources
from hierspark.spark.labels.counting import label_of
from hierspark.spark.labels.ids import require_unique_ids
from hierspark.spark.labels.relabelling import mapped, require_mapped_columns
from hierspark.spark.runtime import arrow, columns
from hierspark.taxonomy import Taxonomy

ID_COUNTS = ("missing_ids", "extra_ids")


@dataclass(frozen=True)
class OutcomeRows:
    """`frame` has the key columns of the cells, and ``weight`` and ``id`` where the input has them.

    `unmatched_ids` has each classifier's `ID_COUNTS`, if any classifier was joined. `scores` has
    a table of ``label``, ``weight`` and ``scores`` for each classifier that has scores.
    """

    frame: DataFrame
    unmatched_ids: dict[str, dict[str, int]]
    scores: dict[str, DataFrame]


def classifier_names(frame: DataFrame, options: EvaluateOptions) -> list[str]:
    """The prediction columns, then the joined tables."""
    has_default = not options.predictions or columns.lookup(frame, "prediction")
    default = ["prediction"] if has_default and "prediction" not in options.joined else []
    return [*(options.prediction_col or default), *options.joined]


def gather(
    frame: DataFrame, names: list[str], taxonomy: Taxonomy, options: EvaluateOptions
) -> OutcomeRows:
    """Select what an evaluation reads, joining by id where predictions are in other tables."""
    for option in ("confidence_col", "scores_col"):
        if len(getattr(options, option)) > len(names):
            raise InputError(
                f"There are more {flag(option)} than classifiers. Give at most one each."
            )
    require_mapped_columns(options, names)
    for name in names:
        is_own = name not in options.joined and name != options.label_col
        frame = mapped(frame, name, name, options, taxonomy) if is_own else frame
    chosen = [label_of(frame, options).alias("label")]
    for j, name in enumerate(options.slice_col):
        chosen.append(columns.spelled(frame, name, "slice_col").alias(f"slice_{j}"))
    if options.weight_col:
        chosen.append(columns.numbers(frame, options.weight_col, "weight_col").alias("weight"))
    if options.joined or options.id_col != "id" or columns.lookup(frame, "id"):
        chosen.append(columns.spelled(frame, options.id_col, "id_col").alias("id"))
    for j, name in enumerate(names):
        chosen += [] if name in options.joined else _classifier(frame, name, j, options)
    rows = frame.select(chosen)

    unmatched = {}
    if options.joined:
        require_unique_ids(rows, F.col("id"), options.id_col)
    for name, source in options.joined.items():
        theirs = _read_joined(frame, name, source, names.index(name), taxonomy, options)
        unmatched[name] = _count_unmatched(rows, theirs)
        rows = rows.join(theirs, "id", "left")
    if options.joined:
        # A missing id has no confidence, and the input's own columns miss no id.
        rows = rows.fillna(0, [name for name in rows.columns if name.startswith("confidence")])
        unmatched = {name: unmatched.get(name, dict.fromkeys(ID_COUNTS, 0)) for name in names}
    scored = [j for j in range(len(names)) if f"scores_{j}" in rows.columns]
    scores = {names[j]: _scored_rows(rows, j, len(taxonomy)) for j in scored}
    return OutcomeRows(rows.drop(*(f"scores_{j}" for j in scored)), unmatched, scores)


def _scored_rows(rows: DataFrame, j: int, nodes: int) -> DataFrame:
    """A row with neither prediction nor scores, as for a missing id, scores 0 everywhere."""
    scores, weight = (
        F.col(f"scores_{j}"),
        F.col("weight") if "weight" in rows.columns else F.lit(1.0),
    )
    is_absent = scores.isNull() & F.col(f"prediction_{j}").isNull()
    filled = F.when(is_absent, F.array_repeat(F.lit(0).cast("float"), nodes)).otherwise(scores)
    return rows.select("label", weight.alias("weight"), filled.alias("scores"))


def _classifier(
    frame: DataFrame, column: str, j: int, options: EvaluateOptions, is_joined: bool = False
) -> list[Column]:
    chosen = [
        columns.spelled_labels(frame, column, "prediction_col", options.label_separator).alias(
            f"prediction_{j}"
        )
    ]
    if j < len(options.confidence_col):
        confidence = F.nanvl(_confidence(frame, options.confidence_col[j]), F.lit(0.0))
        # The allowance keeps 0.35 as a float32 in the bin of 0.35.
        bins = F.floor(F.coalesce(confidence, F.lit(0.0)) * CONFIDENCE_BINS + 1e-5)
        is_bad = (confidence < 0) | (confidence > 1 + 1e-6)
        chosen.append(F.when(is_bad, -1).otherwise(bins).alias(f"confidence_{j}"))
    if j < len(options.scores_col):
        scores_col = options.scores_col[j]
    else:
        # The input's ``scores`` belong to the first classifier, and a joined table's to its own.
        field = columns.lookup(frame, "scores") if j == 0 or is_joined else None
        scores_col = field.name if field and _holds_scores(field.dataType) else ""
    if scores_col:
        chosen.append(_scores(frame, scores_col).alias(f"scores_{j}"))
    return chosen


def _holds_scores(kind: T.DataType) -> bool:
    is_array = isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType)
    return is_array or isinstance(kind, VectorUDT)


def _scores(frame: DataFrame, name: str) -> Column:
    field = columns.require(frame, name, "scores_col")
    column, kind = columns.quoted(field.name), field.dataType
    if not _holds_scores(kind):
        raise InputError(
            f"--scores-col {name!r} holds {kind.simpleString()}, but it needs an array or vector "
            "with a number for each node, as predict --scores writes."
        )
    if not isinstance(kind, T.ArrayType):
        return F.when(column.isNotNull(), vector_to_array(column))
    return column if kind.elementType == T.FloatType() else column.cast("array<double>")


def _confidence(frame: DataFrame, name: str) -> Column:
    """A set is as sure as its least sure member."""
    field = columns.require(frame, name, "confidence_col")
    if isinstance(field.dataType, T.ArrayType):
        return F.array_min(columns.quoted(field.name)).cast("double")
    return columns.numbers(frame, name, "confidence_col")


def _read_joined(
    frame: DataFrame, name: str, source: str, j: int, taxonomy: Taxonomy, options: EvaluateOptions
) -> DataFrame:
    table = read_sources(frame.sparkSession, [source], replace(options, on_invalid="error"))
    try:
        row_id = options.id_col if columns.lookup(table, options.id_col) else "id"
        column = name if columns.lookup(table, name) else "prediction"
        table = mapped(table, column, name, options, taxonomy)
        ids = columns.spelled(table, row_id, "id_col").alias("id")
        theirs = table.select(ids, *_classifier(table, column, j, options, is_joined=True))
        require_unique_ids(theirs, F.col("id"), row_id)
    except InputError as error:
        raise InputError(
            f"--predictions {name}={source} needs unique ids and a column 'prediction' or "
            f"{name!r}. {error}"
        ) from error
    return theirs


def _count_unmatched(rows: DataFrame, theirs: DataFrame) -> dict[str, int]:
    both = rows.select("id", F.lit(1).alias("ours")).join(
        theirs.select("id", F.lit(1).alias("theirs")), "id", "full"
    )
    counts = both.select(
        (F.count("*") - F.count("theirs")).alias("missing_ids"),
        (F.count("*") - F.count("ours")).alias("extra_ids"),
    )
    return dict(arrow.collect(counts).to_pylist()[0])


def count_cells(outcomes: DataFrame) -> DataFrame:
    """The distinct outcomes with their ``rows``; a bad weight makes its cell's ``weight`` NaN."""
    cells = outcomes.groupBy(*(name for name in outcomes.columns if name not in ("id", "weight")))
    if "weight" not in outcomes.columns:
        counted = cells.agg(F.count("*").alias("rows"))
        return counted.withColumns(
            dict.fromkeys(("weight", "squared_weight"), F.col("rows").cast("double"))
        )
    weight = F.when(F.col("weight") >= 0, F.col("weight")).otherwise(float("nan"))
    return cells.agg(
        F.count("*").alias("rows"),
        F.sum(weight).alias("weight"),
        F.sum(weight * weight).alias("squared_weight"),
    )
