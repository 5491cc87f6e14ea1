"""Reading fastText's lines, such as `__label__plum __label__bread plum loaf`, as a DataFrame."""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.spark.runtime import arrow

_LABEL = r"(?<!\S)__label__(\S+)"  # as in fastText, it may stand anywhere in the line
_SAMPLED_LINES = 50


def is_fasttext(head: str) -> bool:
    """Return whether the first line has a label, and at least half of those after it.

    A table with such labels is no match, as its header has none.
    """
    lines = list(filter(str.strip, head.splitlines()))[:_SAMPLED_LINES]
    has_label = [bool(re.search(_LABEL, line)) for line in lines]
    return any(has_label[:1]) and 2 * sum(has_label) >= len(lines)


def parse_fasttext(lines: DataFrame) -> DataFrame:
    """Turn the columns `id` and `line` into `id`, `label` and `text`.

    A first pass finds whether any row has several labels, in which case `label` is an array.
    """
    labels = F.regexp_extract_all("line", F.lit(_LABEL))
    has_sets = len(arrow.collect(lines.where(F.size(labels) > 1).select("id").limit(1))) > 0
    label = F.when(F.size(labels) > 0, labels if has_sets else labels[0])
    text = F.btrim(F.regexp_replace("line", rf"{_LABEL}\s*", ""), F.lit(" \t"))
    rows = lines.where(F.col("line").rlike(r"\S"))
    return rows.select("id", label.alias("label"), text.alias("text"))
