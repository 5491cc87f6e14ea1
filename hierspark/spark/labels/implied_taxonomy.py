"""Building a taxonomy from a table's own labels, when none is given."""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError, format_values
from hierspark.options.steps import RowOptions
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.spark.labels.counting import label_of
from hierspark.spark.runtime import arrow
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.limits import MAX_NODES, require_within
from hierspark.taxonomy.paths import PathTree, separator_in, split_paths
from hierspark.taxonomy.readers.reading import checked
from hierspark.taxonomy.spelling import MALFORMED, MEMBER_SEPARATOR, NULL_WORDS


def implied_taxonomy(
    tables: Sequence[DataFrame], options: RowOptions, separator: str | None = None
) -> Taxonomy:
    """Build the taxonomy of labels that are paths. A node's id is its whole path.

    Parameters
    ----------
    tables : sequence of DataFrame
        The tables whose labels the taxonomy must cover. Any level columns are already joined.
    options : RowOptions
        Names the column of labels.
    separator : str, optional
        The text between the names in a path. By default it is detected.
    """
    members = [
        df.select(F.explode(F.split(label_of(df, options), MEMBER_SEPARATOR))) for df in tables
    ]
    distinct = arrow.collect(reduce(DataFrame.union, members).distinct().limit(MAX_NODES + 1))
    require_within(len(distinct), MAX_NODES, "distinct labels")
    labels = [
        label
        for label in distinct[0].to_pylist()
        if label.strip() and not label.startswith(MALFORMED)
    ]
    separator = ">" if options.level_cols else separator or separator_in(labels)
    if not labels or separator is None:
        raise InputError(
            "--taxonomy is required, unless the labels are paths such as 'Men > Shoes' "
            "(--path-separator says what divides them), or lie in --level-cols."
        )
    tree = PathTree()
    null_words: set[str] = set()
    for names in split_paths(labels, separator, is_spaced=bool(options.level_cols)):
        tree.add(names)
        null_words.update(name for name in names if name.lower() in NULL_WORDS)
    parsed = tree.draft(f"the paths in the labels, split at {separator!r}")
    if null_words:
        has_flag = options.level_cols and isinstance(options, TaxonomyOptions)
        remedy = f"set --taxonomy-null={min(null_words)!r}" if has_flag else "leave them out"
        parsed.cautions.append(
            f"Levels that hold {format_values(sorted(null_words))} became nodes of that name. If "
            f"they mean that the level is unknown, {remedy}."
        )
    return checked(parsed, "The input").told()
