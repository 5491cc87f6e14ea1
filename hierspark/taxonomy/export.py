"""Writing a taxonomy as an edge table."""

import csv
import io
import re

from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.readers.tables.grid import FORMULA

_FORMULA = re.compile(FORMULA, re.DOTALL)


def to_csv(taxonomy: Taxonomy) -> bytes:
    """child, parent and name: a row for each edge, after one for the root."""
    ids, names = (list(map(_as_text, each)) for each in (taxonomy.ids, taxonomy.names))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([("child", "parent", "name"), (ids[0], "", names[0])])
    edges = zip(*(each.tolist() for each in taxonomy.edges.nonzero()), strict=True)
    writer.writerows((ids[child], ids[parent], names[child]) for child, parent in edges)
    return text.getvalue().encode()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell such as ``=1+1``. The readers take the quote off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
