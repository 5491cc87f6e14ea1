"""The cost matrix with a row for each cell."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.spark.runtime.arrow import to_frame


def long_form(costs: DataFrame, nodes: list[str]) -> DataFrame:
    """(id, node, cost) for a ``costs`` table of any layout; `nodes` are the ids in index order."""
    if "indices" in costs.columns:
        cells = costs.select("id", F.inline(F.arrays_zip("indices", "costs"))).toDF(
            "id", "index", "cost"
        )
    else:
        first = costs.select(F.size("costs")).first()
        if first and first[0] != len(nodes):
            raise InputError(
                f"The rows hold {first[0]:,} costs, but there are {len(nodes):,} nodes. "
                "Pass the nodes table that came with the matrix."
            )
        cells = costs.select("id", F.posexplode("costs")).toDF("id", "index", "cost")
    ids = pa.table({"index": np.arange(len(nodes), dtype=np.int32), "node": nodes})
    return cells.join(F.broadcast(to_frame(costs.sparkSession, ids)), "index").select(
        "id", "node", "cost"
    )
