"""Finding example rows for each confusion: a true label with a mistaken prediction.

Collecting ids and texts in the main aggregation would slow it, so they are looked up afterwards.
"""

from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.explanations import MAX_EXAMPLES, MAX_TEXT_CHARACTERS
from hierspark.labels.label_sets import SHOWN_SEPARATOR
from hierspark.spark.runtime import arrow, columns
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_SAMPLE_ROWS = 50_000
_LEADING_CONFUSIONS = 15

Confusion = tuple[str, str, str | None]  # classifier, label, prediction


class _Example(NamedTuple):
    id: str | None
    text: bytes | None


def example_text(df: DataFrame, text_cols: tuple[str, ...]) -> Column:
    """Join the columns of `--text-col` into `text`, cut to `MAX_TEXT_CHARACTERS`.

    It is binary, since Spark's strings may hold bytes that Arrow would refuse to decode.
    """
    text = F.concat_ws(SHOWN_SEPARATOR, *(_texts(df, name) for name in text_cols))
    cut = F.concat(F.substring(text, 1, MAX_TEXT_CHARACTERS - 1), F.lit("…"))
    shown = F.when(F.length(text) > MAX_TEXT_CHARACTERS, cut).otherwise(text)
    return shown.cast("binary").alias("text")


def _texts(df: DataFrame, name: str) -> Column:
    """Select a column as strings, or as arrays of strings if it holds those."""
    field = columns.require(df, name, "text_col")
    if isinstance(getattr(field.dataType, "elementType", None), T.StringType):
        return columns.column_of(field)
    return columns.as_text(df, name, "text_col")


def texts_by_id(df: DataFrame, id_col: str, text_cols: tuple[str, ...]) -> DataFrame | None:
    """Select `id` and `text` from the rows that a job predicts, or return None without text.

    The evaluation looks its examples up there, so `predictions/` needs no copy of the text.
    """
    if not text_cols:
        return None
    return df.select(columns.as_text(df, id_col, "id_col").alias("id"), example_text(df, text_cols))


def find_examples(
    df: DataFrame, texts: DataFrame | None, assessment: Assessment, confusions: pd.DataFrame
) -> pd.DataFrame:
    """Find a few rows for each confusion, among the first rows of the input.

    If those rows hold none for one of a classifier's leading confusions, as may happen in a sorted
    table, the whole input is searched for it.

    Parameters
    ----------
    df : DataFrame
        `label`, `prediction_J` for each classifier J, and any of `id` and `text`. With neither
        there are no examples.
    texts : DataFrame or None
        The result of `texts_by_id`, if `df` lacks the text.
    assessment : Assessment
    confusions : pandas.DataFrame
        `classifier`, `label` and `prediction`, with each classifier's costliest first.

    Returns
    -------
    pandas.DataFrame
        For each row of `confusions`, at most `MAX_EXAMPLES` ids as `examples`. If there is text,
        `example_texts` has that of the same rows.
    """
    examples = _search(df, assessment, confusions)
    if texts is not None:
        text_of = look_up_texts(texts, {row.id for rows in examples for row in rows})
        examples = [[_Example(row.id, text_of.get(row.id)) for row in rows] for rows in examples]
    found: dict[str, list[list[str | None]]] = {
        "examples": [[row.id for row in rows if row.id is not None] for rows in examples]
    }
    if texts is not None or "text" in df.columns:
        found["example_texts"] = [[decode_text(row.text) for row in rows] for rows in examples]
    return pd.DataFrame({name: pd.Series(lists, dtype=object) for name, lists in found.items()})


def _search(
    df: DataFrame, assessment: Assessment, confusions: pd.DataFrame
) -> list[list[_Example]]:
    keys = list(zip(confusions.classifier, confusions.label, confusions.prediction, strict=True))
    shown = [name for name in _Example._fields if name in df.columns]
    if not shown or not keys:
        return [[] for _ in keys]
    examples: dict[Confusion, list[_Example]] = {key: [] for key in keys}
    prediction_cols = {name: f"prediction_{j}" for j, name in enumerate(assessment.names)}
    df = df.where(F.col(shown[0]).isNotNull())
    sample = df.select(*shown, "label", *prediction_cols.values()).limit(_SAMPLE_ROWS)
    _add_examples(examples, arrow.collect(sample), assessment)

    leading = confusions.groupby("classifier").head(_LEADING_CONFUSIONS).index
    if lacking := [keys[row] for row in leading if not examples[keys[row]]]:
        candidates = _filter_by_label(df, [label for _, label, _ in lacking], assessment)
        max_groups = _SAMPLE_ROWS if "text" in shown else 10 * _SAMPLE_ROWS
        for name in dict.fromkeys(classifier for classifier, _, _ in lacking):
            pair = "label", prediction_cols[name]
            firsts = candidates.groupBy(*pair).agg(F.min(F.struct(*shown)).alias("first"))
            firsts = firsts.select(*pair, "first.*").limit(max_groups)
            _add_examples(examples, arrow.collect(firsts), assessment)
    return [examples[key] for key in keys]


def look_up_texts(texts: DataFrame, ids: set[str | None]) -> dict[str | None, bytes]:
    """Fetch the text of each id. One that several texts share gets none, not a wrong one."""
    if not ids:
        return {}
    wanted = arrow.to_frame(texts.sparkSession, pa.table({"id": pa.array(ids, pa.string())}))
    extremes = F.min("text").alias("text"), F.max("text").alias("last")
    found = texts.join(F.broadcast(wanted), "id", "left_semi").groupBy("id").agg(*extremes)
    table = arrow.collect(found.where(F.col("text") == F.col("last")).select("id", "text"))
    return dict(zip(table["id"].to_pylist(), table["text"].to_pylist(), strict=True))


def decode_text(text: bytes | None) -> str | None:
    """Convert a value of `example_text` to a string."""
    return None if text is None else text.decode(errors="replace")[:MAX_TEXT_CHARACTERS]


def _filter_by_label(df: DataFrame, labels: list[str], assessment: Assessment) -> DataFrame:
    """Keep the rows whose label has a member in common with `labels`, as the tables show them."""
    node_ids = {node for label in labels for node in label.split(SHOWN_SEPARATOR)}
    raw_labels = assessment.label_counts.codes.raw_labels
    is_wanted = [node in node_ids for node in assessment.reader.read_labels(raw_labels).texts]
    wanted = F.array(*map(F.lit, raw_labels.filter(pa.array(is_wanted)).to_pylist()))
    return df.where(F.arrays_overlap(F.split("label", MEMBER_SEPARATOR), wanted))


def _add_examples(
    examples: dict[Confusion, list[_Example]], rows: pa.Table, assessment: Assessment
) -> None:
    """Add each of `rows` to its confusions, where they have room for it."""
    reader = assessment.reader
    shown = [name for name in _Example._fields if name in rows.column_names]
    rows = reader.drop_invalid_labels(rows).sort_by([(name, "ascending") for name in shown])
    values = (
        rows[name].to_pylist() if name in shown else [None] * len(rows) for name in _Example._fields
    )
    found, labels = list(map(_Example, *values)), reader.read_labels(rows["label"]).texts
    for j, name in enumerate(assessment.names):
        if f"prediction_{j}" in rows.column_names:
            predictions = reader.read_predictions(rows[f"prediction_{j}"]).texts
            for row, label, prediction in zip(found, labels, predictions, strict=True):
                known = examples.get((name, label, prediction))
                if known is not None and len(known) < MAX_EXAMPLES and row not in known:
                    known.append(row)
