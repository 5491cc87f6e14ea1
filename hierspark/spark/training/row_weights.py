"""The weights of the training rows, in a unit that makes their mean 1.

The regulariser is weighed against the sum of the rows' losses, so weights in the user's own unit
would change the meaning of C.
"""

import math

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.options.steps import BAD_WEIGHT
from hierspark.spark.runtime import arrow, text_numbers

_SHRINK = 2.0**-64  # no table has enough rows for a sum of weights times this to overflow


def relative_weights(df: DataFrame, weight_col: str, id_col: str) -> Column:
    """Return the weights divided by the mean of the positive ones, after one pass to check them."""
    weight = text_numbers.weights(df, weight_col, id_col)
    is_valid = (weight >= 0) & (weight < math.inf)  # Spark puts NaN above infinity
    positive = F.when(weight > 0, weight)
    totals = df.agg(
        (F.count("*") - F.count(F.when(is_valid, 1))).alias("invalid"),
        F.avg(positive).alias("mean"),
        F.avg(positive * _SHRINK).alias("shrunk_mean"),
    )
    n_invalid, mean, shrunk_mean = arrow.collect(totals).to_pylist()[0].values()
    if n_invalid:
        raise InputError(BAD_WEIGHT)
    if mean is None:
        raise InputError("Every row has the weight 0. Check --weight-col.")
    relative = weight / mean if math.isfinite(mean) else weight * _SHRINK / shrunk_mean
    # Spark deals rows to partitions by their bytes, in which the unit must leave no rounding error.
    return relative.cast("float")
