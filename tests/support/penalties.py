"""Random penalties, and their prices by the definition."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from hierspark.loss.penalties import COLUMNS
from hierspark.loss.penalties_file import read_penalties
from hierspark.options.steps import PenaltyOptions


def read(source, taxonomy):
    return read_penalties(PenaltyOptions(penalties=source), taxonomy)


@st.composite
def tables(draw, taxonomy):
    """A table with blanks, zeros and large values, and no sums at the root."""
    value = st.sampled_from([None, None, 0.0, 0.25, 1.0, 3.0, 10.0, 400.0])
    nodes = draw(st.lists(st.integers(0, len(taxonomy) - 1), min_size=1, max_size=5, unique=True))
    rows = [
        [taxonomy.ids[node], *(draw(value) if node or k < 2 else None for k in range(4))]
        for node in nodes
    ]
    return pd.DataFrame(rows, columns=["node", *COLUMNS])


def price(taxonomy, table, side, node, weight):
    """What it costs to have `node` "missed" or "wrong", where its edge has this weight."""
    listed = {taxonomy.index(row["node"]): row for row in table.to_dict("records")}

    def own(node, column):
        value = listed.get(node, {}).get(column)
        return None if pd.isna(value) else value

    def factor(node):
        if own(node, side) is not None:
            return own(node, side)
        return max(map(factor, taxonomy.parents(node)), default=1.0)

    return factor(node) * weight + (own(node, f"{side}_cost") or 0) if node else 0.0


def prices(taxonomy, table, weights):
    return [
        np.array([price(taxonomy, table, side, node, w) for node, w in enumerate(weights)])
        for side in ("missed", "wrong")
    ]
