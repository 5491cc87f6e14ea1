"""The metrics as a ``pyspark.ml`` Evaluator."""

import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from pyspark.ml.evaluation import Evaluator
from pyspark.sql import DataFrame

from hierspark.errors import HiersparkWarning, InputError
from hierspark.evaluation.distances import require_distances
from hierspark.evaluation.estimates import metrics_table
from hierspark.evaluation.metrics import metric, metric_names
from hierspark.ml.params import TaxonomyOption, params_from
from hierspark.ml.persistence import Persistent
from hierspark.options.base import Options, option
from hierspark.options.evaluation import EvaluateOptions
from hierspark.spark.evaluation.measure import measure
from hierspark.spark.runtime.cluster import Cluster

_OTHER_METRICS = ("macro_f1", "auprc")


@dataclass(frozen=True, kw_only=True)
class _OneMetric(Options):
    prediction_col: str = option("prediction", "The column of predictions.")
    scores_col: str = option("scores", "The column of node scores, for auprc.")
    metric_name: str = option("calibrated_risk", "The metric, as the evaluate job names it.")
    estimator: Literal["exact", "plug-in"] = option("exact", "How the risk is estimated.")


@params_from(TaxonomyOption)
@params_from(_OneMetric)
@params_from(
    EvaluateOptions,
    *("label_col", "weight_col", "marginals", "smoothing", "interior_labels", "on_invalid"),
    *("node_distances", "dummy"),
)
class HierarchicalEvaluator(Persistent, Evaluator):
    """One metric of one column of predictions, as for ``CrossValidator``; NaN if undefined.

    ``HierarchicalEvaluator(taxonomy=taxonomy, metricName="h_f1").evaluate(predictions)``

    `explainParams` lists the Params. Without `marginals`, each dataset weighs its own edges.
    """

    def isLargerBetter(self) -> bool:
        """False for risks, distances and rates of mistakes."""
        name = self._metric_name()
        return name in _OTHER_METRICS or metric(name).higher_is_better

    def _evaluate(self, dataset: DataFrame) -> float:
        name, options = self._metric_name(), EvaluateOptions.of(self._options(EvaluateOptions))
        if name != "auprc":
            options = replace(options, scores_col=("",))
        if name == "structured_distance":
            require_distances(self._taxonomy(), options)
        with closing(Cluster(dataset.sparkSession)) as cluster:
            found, _ = measure(cluster, dataset, self._taxonomy(), options)
        table = metrics_table(found)
        value = table[table.classifier == found.names[0]].set_index("metric").value
        if value["invalid_rate"] > 0:
            warnings.warn(
                f"{100 * value['invalid_rate']:.3g}% of the predictions are null or not in the "
                "taxonomy, and were scored as the root. Map class indices back to labels first.",
                HiersparkWarning,
                stacklevel=3,
            )
        return float(value[name])

    def _metric_name(self) -> str:
        name = self.getOrDefault("metricName")
        known = [*metric_names(self._taxonomy().depth.max()), *_OTHER_METRICS]
        if name not in known:
            raise InputError(f"metricName {name!r} is no metric. Use one of: {', '.join(known)}.")
        return str(name)
