"""Checking an evaluation's rows and options before the training that precedes it."""

import warnings

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.errors import HiersparkWarning
from hierspark.options.evaluation import EvaluateOptions
from hierspark.report.progress import log
from hierspark.spark.evaluation.measure import measure
from hierspark.spark.runtime.cluster import Cluster
from hierspark.taxonomy import Taxonomy


def dry_run(
    cluster: Cluster,
    rows: DataFrame,
    taxonomy: Taxonomy,
    options: EvaluateOptions,
    has_top_k: bool,
) -> None:
    """Evaluate a classifier that always predicts the root, and discard the result.

    This raises any error in the labels, weights, columns or gates that the real evaluation would.
    `has_top_k` says whether the real predictions will have the column `top_k`.
    """
    always_root = {"prediction": F.lit(taxonomy.ids[0]), "confidence": F.lit(1.0)}
    if has_top_k:
        entry = F.struct(F.lit(taxonomy.ids[0]).alias("node"), F.lit(1.0).alias("probability"))
        always_root["top_k"] = F.array(entry)
    log.info("Checking the rows and options, by scoring a trivial classifier")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HiersparkWarning)  # the real evaluation repeats them
        measure(cluster, rows.withColumns(always_root), taxonomy, options)
