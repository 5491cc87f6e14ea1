"""Refusing at once what the evaluation would refuse only after all the training."""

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
    cluster: Cluster, rows: DataFrame, taxonomy: Taxonomy, options: EvaluateOptions
) -> None:
    """Score always answering the root, which checks the labels, weights, columns and gates."""
    root = {"prediction": F.lit(taxonomy.ids[0]), "confidence": F.lit(1.0)}
    log.info("Checking the rows and options, by scoring a trivial classifier")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HiersparkWarning)  # the real evaluation gives them
        measure(cluster, rows.withColumns(root), taxonomy, options)
