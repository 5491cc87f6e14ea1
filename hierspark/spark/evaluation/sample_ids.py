"""Finding example ids for the costliest confusions, without slowing the aggregation."""

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.explanations import MAX_EXAMPLES
from hierspark.labels.label_sets import SHOWN_SEPARATOR
from hierspark.spark.runtime import arrow
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_FIRST_ROWS = 50_000
_ALWAYS_SHOWN = 15

Key = tuple[str, str, str | None]


def example_ids(
    outcomes: DataFrame, found: Assessment, confusions: pd.DataFrame
) -> list[list[str]]:
    """A few ids for each row of `confusions`, from the table's first rows.

    Where those hold none for a leading confusion, as in a sorted table, a second read finds one.
    """
    keys: list[Key] = list(
        zip(confusions.classifier, confusions.label, confusions.prediction, strict=True)
    )
    examples: dict[Key, list[str]] = {key: [] for key in keys}
    if "id" in outcomes.columns and keys:
        columns = ["label", *(f"prediction_{j}" for j in range(len(found.names)))]
        _add(examples, arrow.collect(outcomes.select("id", *columns).limit(_FIRST_ROWS)), found)
        leading = confusions.groupby("classifier").head(_ALWAYS_SHOWN).index
        if lacking := [keys[at] for at in leading if not examples[keys[at]]]:
            codes = found.label_counts.codes
            shown = {node for key in lacking for node in key[1].split(SHOWN_SEPARATOR)}
            is_shown = [node in shown for node in found.reader.labels(codes.spellings).texts]
            wanted = F.array(*map(F.lit, codes.spellings.filter(pa.array(is_shown)).to_pylist()))
            rows = outcomes.where(F.arrays_overlap(F.split("label", MEMBER_SEPARATOR), wanted))
            for j, name in enumerate(found.names):
                if any(key[0] == name for key in lacking):
                    firsts = rows.groupBy("label", f"prediction_{j}").agg(F.min("id").alias("id"))
                    _add(examples, arrow.collect(firsts.limit(10 * _FIRST_ROWS)), found)
    return [examples[key] for key in keys]


def _add(examples: dict[Key, list[str]], rows: pa.Table, found: Assessment) -> None:
    rows = found.reader.usable(rows).sort_by("id")
    ids, labels = rows["id"].to_pylist(), found.reader.labels(rows["label"]).texts
    for j, name in enumerate(found.names):
        if f"prediction_{j}" in rows.column_names:
            predictions = found.reader.predictions(rows[f"prediction_{j}"]).texts
            for row_id, label, prediction in zip(ids, labels, predictions, strict=True):
                known = examples.get((name, label, prediction))
                if known is not None and len(known) < MAX_EXAMPLES and row_id not in (None, *known):
                    known.append(row_id)
