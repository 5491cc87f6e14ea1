"""Reading CSV and TSV files as a DataFrame of text."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from hierspark.io.csv_layout import Layout, find_layout
from hierspark.io.csv_quoting import Survey
from hierspark.io.csv_rows import PartPlan, plan_parts, read_part, survey_part
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import TextPart
from hierspark.spark.io.text_files import PartKey, TextFiles
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.columns import quoted
from hierspark.spark.runtime.text_numbers import SEMICOLONS


def read_csv(files: TextFiles, options: ReadOptions) -> DataFrame:
    """Read files that have the same columns, though each may have its own order and separator."""
    layout = find_layout(files.text, files.name, options)
    plans, first_lines = _plan_large_files(files, layout, options)

    def read(part: TextPart) -> Iterator[Columns]:
        return read_part(part, layout.columns, options, plans.get((part.source, part.offset)))

    schema = T.StructType([T.StructField(name, T.StringType()) for name in layout.columns])
    df = files.read(read, schema, first_lines)
    metadata = {SEMICOLONS: True} if layout.separator == ";" else {}
    return df.select([quoted(name).alias(name, metadata=metadata) for name in df.columns])


def _plan_large_files(
    files: TextFiles, usual_layout: Layout, options: ReadOptions
) -> tuple[dict[PartKey, PartPlan], dict[PartKey, int]]:
    """Return the plan and the first line of each part of the files that are cut."""
    layouts: dict[str, Layout] = {}
    in_quotes: set[PartKey] = set()

    def examine(part: TextPart) -> tuple[Layout, Survey]:
        layout = layouts.get(part.source, usual_layout)
        return survey_part(part, options, layout, (part.source, part.offset) in in_quotes)

    # Only a file's first part sees its header. The others assume the layout of the largest file.
    surveyed, first_lines = files.survey(examine)
    layouts |= {source: layout for (source, offset), (layout, _) in surveyed.items() if not offset}
    if any(layout != layouts[source] for (source, _), (layout, _) in surveyed.items()):
        surveyed, _ = files.survey(examine)
    plans = _plan(surveyed, options)
    if any(plan.start.n_omitted for plan in plans.values()):  # a field holds a whole part
        in_quotes |= {key for key, plan in plans.items() if plan.start.open_row}
        plans = _plan(files.survey(examine)[0], options)
    return plans, first_lines


def _plan(surveyed: dict[PartKey, Any], options: ReadOptions) -> dict[PartKey, PartPlan]:
    plans = []
    for source, keys in groupby(surveyed, key=lambda key: key[0]):
        plans += plan_parts([surveyed[key] for key in keys], source, options)
    return dict(zip(surveyed, plans, strict=True))
