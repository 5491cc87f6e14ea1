"""Finding the ids of example rows for each confusion: a true label with a mistaken prediction.

Collecting ids in the main aggregation would slow it, so they are looked up afterwards.
"""

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.explanations import MAX_EXAMPLES
from hierspark.labels.label_sets import SHOWN_SEPARATOR
from hierspark.spark.runtime import arrow
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_SAMPLE_ROWS = 50_000
_LEADING_CONFUSIONS = 15

Confusion = tuple[str, str, str | None]  # classifier, label, prediction


def find_example_ids(
    df: DataFrame, assessment: Assessment, confusions: pd.DataFrame
) -> list[list[str]]:
    """Find a few ids for each confusion, among the first rows of the input.

    If those rows hold none for one of a classifier's leading confusions, as may happen in a sorted
    table, the whole input is searched for it.

    Parameters
    ----------
    df : DataFrame
        `label`, `prediction_J` for each classifier J, and `id`. Without `id` there are no examples.
    assessment : Assessment
    confusions : pandas.DataFrame
        `classifier`, `label` and `prediction`, with each classifier's costliest first.

    Returns
    -------
    list of list of str
        At most `MAX_EXAMPLES` ids for each row of `confusions`.
    """
    keys = list(zip(confusions.classifier, confusions.label, confusions.prediction, strict=True))
    if "id" not in df.columns or not keys:
        return [[] for _ in keys]
    examples: dict[Confusion, list[str]] = {key: [] for key in keys}
    prediction_cols = {name: f"prediction_{j}" for j, name in enumerate(assessment.names)}
    sample = df.select("id", "label", *prediction_cols.values()).limit(_SAMPLE_ROWS)
    _add_examples(examples, arrow.collect(sample), assessment)

    leading = confusions.groupby("classifier").head(_LEADING_CONFUSIONS).index
    if lacking := [keys[row] for row in leading if not examples[keys[row]]]:
        candidates = _filter_by_label(df, [label for _, label, _ in lacking], assessment)
        for name in dict.fromkeys(classifier for classifier, _, _ in lacking):
            firsts = candidates.groupBy("label", prediction_cols[name]).agg(F.min("id").alias("id"))
            _add_examples(examples, arrow.collect(firsts.limit(10 * _SAMPLE_ROWS)), assessment)
    return [examples[key] for key in keys]


def _filter_by_label(df: DataFrame, labels: list[str], assessment: Assessment) -> DataFrame:
    """Keep the rows whose label has a member in common with `labels`, as the tables show them."""
    node_ids = {node for label in labels for node in label.split(SHOWN_SEPARATOR)}
    raw_labels = assessment.label_counts.codes.raw_labels
    is_wanted = [node in node_ids for node in assessment.reader.read_labels(raw_labels).texts]
    wanted = F.array(*map(F.lit, raw_labels.filter(pa.array(is_wanted)).to_pylist()))
    return df.where(F.arrays_overlap(F.split("label", MEMBER_SEPARATOR), wanted))


def _add_examples(
    examples: dict[Confusion, list[str]], rows: pa.Table, assessment: Assessment
) -> None:
    """Add the id of each of `rows` to its confusions, where they have room for it."""
    reader = assessment.reader
    rows = reader.drop_invalid_labels(rows).sort_by("id")
    ids, labels = rows["id"].to_pylist(), reader.read_labels(rows["label"]).texts
    for j, name in enumerate(assessment.names):
        if f"prediction_{j}" in rows.column_names:
            predictions = reader.read_predictions(rows[f"prediction_{j}"]).texts
            for row_id, label, prediction in zip(ids, labels, predictions, strict=True):
                known = examples.get((name, label, prediction))
                if known is not None and len(known) < MAX_EXAMPLES and row_id not in (None, *known):
                    known.append(row_id)
