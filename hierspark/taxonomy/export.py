"""Writing a taxonomy as a CSV table of edges, which reads back with the same fingerprint."""

import csv
import io
import re

from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.readers.tables.grid import FORMULA

_FORMULA = re.compile(FORMULA, re.DOTALL)


def to_csv(taxonomy: Taxonomy) -> bytes:
    """Return a CSV file of `child,parent,name`, with a row for the root and one for each edge."""
    ids = list(map(_escape_formula, taxonomy.ids))
    names = list(map(_escape_formula, taxonomy.names))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([("child", "parent", "name"), (ids[0], "", names[0])])
    children, parents = taxonomy.edges.nonzero()
    edges = zip(children.tolist(), parents.tolist(), strict=True)
    writer.writerows((ids[child], ids[parent], names[child]) for child, parent in edges)
    return text.getvalue().encode()


def _escape_formula(value: str) -> str:
    """Put a quote before text that a spreadsheet would run, such as `=1+1`. Readers remove it."""
    return f"'{value}" if _FORMULA.match(value) else value
