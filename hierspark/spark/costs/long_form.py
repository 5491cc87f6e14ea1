"""Reshaping the cost matrix to one row for each entry."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.spark.runtime import arrow


def long_form(costs: DataFrame, nodes: list[str]) -> DataFrame:
    """Reshape a ``costs`` table of any layout to the columns ``id``, ``node`` and ``cost``.

    `nodes` holds the node ids in the order of the matrix's columns.
    """
    if "indices" in costs.columns:
        index_and_cost = F.inline(F.arrays_zip("indices", "costs"))
    else:
        first_row = costs.select(F.size("costs").alias("width")).first()
        if first_row and first_row.width != len(nodes):
            raise InputError(
                f"The rows hold {first_row.width:,} costs, but there are {len(nodes):,} nodes. "
                "Pass the nodes table that came with the matrix."
            )
        index_and_cost = F.posexplode("costs")
    entries = costs.select("id", index_and_cost).toDF("id", "index", "cost")
    node_ids = pa.table({"index": np.arange(len(nodes), dtype=np.int32), "node": nodes})
    lookup = F.broadcast(arrow.to_frame(costs.sparkSession, node_ids))
    return entries.join(lookup, "index").select("id", "node", "cost")
