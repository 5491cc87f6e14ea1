"""The metrics as a `pyspark.ml` Evaluator."""

from __future__ import annotations

import os
import warnings
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal, TypeVar

import pandas as pd
from pyspark import keyword_only
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.param import Param, Params
from pyspark.sql import DataFrame

from hierspark.errors import HiersparkWarning, InputError
from hierspark.evaluation.distances import require_distances
from hierspark.evaluation.estimates import metrics_table
from hierspark.evaluation.metrics import BUSINESS_RISK, metric, metric_names
from hierspark.evaluation.probabilities import probability_metric_names
from hierspark.ml.params import SharedParams, option_converter, to_text
from hierspark.ml.persistence import Persistent
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.naming import mllib_names
from hierspark.spark.evaluation.measure import measure
from hierspark.spark.labels.numeric_labels import require_unambiguous
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.columns import require_spark_frame
from hierspark.taxonomy import Taxonomy

Stage = TypeVar("Stage", bound="HierarchicalEvaluator")

# These are not means over the rows, so `metric` does not know them. Larger is better for both.
_OTHER_METRICS = ("macro_f1", "auprc")


def _to_estimator(value: Any) -> Any:
    """Accept the estimators that need no scan of the rows."""
    if value not in ("exact", "plug-in", None):
        raise InputError(f"`estimator` must be one of exact, plug-in, not {value!r}.")
    return value


class HierarchicalEvaluator(SharedParams, Persistent, Evaluator):
    """An Evaluator that computes one hierarchical metric, as `CrossValidator` needs.

    `evaluate` returns NaN where the metric is undefined. A prediction that is null or not in the
    taxonomy is scored as the root, with a warning. Each Param has a getter and a setter, and None
    restores its default.

    Parameters
    ----------
    taxonomy : Taxonomy
        The taxonomy of the labels.
    labelCol : str, default "label"
        The column of true labels: one node, or an array of them.
    labelSeparator : str, optional
        The text at which labels and predictions are split into sets.
    onInvalid : {"error", "skip"}, default "error"
        Whether a null or unknown true label is an error, or its row is skipped.
    weightCol : str, optional
        The column of row weights, which count in the mean but not in the marginals.
    predictionCol : str, default "prediction"
        The column of predicted node ids.
    scoresCol : str, default "scores"
        For auprc, log_loss and calibration_error: the column of P(subtree) for every node, in
        index order.
    metricName : str, default "calibrated_risk"
        The metric, as the evaluate job names it.
    estimator : {"exact", "plug-in"}, default "exact"
        How the risk is estimated.
    marginals : str, path or DataFrame, optional
        The counts that weigh the edges: a job's output, or the result of `label_marginals`
        (default: each dataset's own).
    smoothing : float, optional
        A pseudo-count added to every leaf (default: 0, or as in marginals).
    interiorLabels : {"node", "leaf"}, optional
        Whether a row with an interior label stays there, or moves to a leaf added below (default:
        node, or as in marginals).
    penalties : str, path, DataFrame or pandas.DataFrame, optional
        For business_risk: a table of node and any of missed, wrong, missed_cost and wrong_cost.
    nodeDistances : str or path, optional
        For structured_distance: a first,second,distance CSV file, in place of level weights.
    dummy : {"root", "farthest"}, default "root"
        For structured_distance: where the label that pads the smaller set stands.

    Examples
    --------
    >>> from hierspark import Taxonomy
    >>> from hierspark.ml import HierarchicalEvaluator
    >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None), ("jazz", "music")])
    >>> df = spark.createDataFrame([("jazz", "music"), ("sport", "sport")], ["label", "prediction"])
    >>> HierarchicalEvaluator(taxonomy=taxonomy, metricName="accuracy").evaluate(df)
    0.5
    """

    metricName = Param(
        Params._dummy(),
        "metricName",
        "The metric, as the evaluate job names it.",
        typeConverter=to_text,
    )
    estimator = Param(
        Params._dummy(), "estimator", "How the risk is estimated.", typeConverter=_to_estimator
    )
    marginals = Param(
        Params._dummy(),
        "marginals",
        "The counts that weigh the edges: a job's output, or the result of label_marginals "
        "(default: each dataset's own).",
        typeConverter=option_converter(EvaluateOptions, "marginals"),
    )
    smoothing = Param(
        Params._dummy(),
        "smoothing",
        "A pseudo-count added to every leaf (default: 0, or as in marginals).",
        typeConverter=option_converter(EvaluateOptions, "smoothing"),
    )
    interiorLabels = Param(
        Params._dummy(),
        "interiorLabels",
        "Whether a row with an interior label stays there, or moves to a leaf added below "
        "(default: node, or as in marginals).",
        typeConverter=option_converter(EvaluateOptions, "interior_labels"),
    )
    nodeDistances = Param(
        Params._dummy(),
        "nodeDistances",
        "For structured_distance: a first,second,distance CSV file, in place of level weights.",
        typeConverter=option_converter(EvaluateOptions, "node_distances"),
    )
    dummy = Param(
        Params._dummy(),
        "dummy",
        "For structured_distance: where the label that pads the smaller set stands.",
        typeConverter=option_converter(EvaluateOptions, "dummy"),
    )

    @keyword_only
    def __init__(
        self,
        *,
        taxonomy: Taxonomy | None = None,
        labelCol: str = "label",
        labelSeparator: str | None = None,
        onInvalid: Literal["error", "skip"] = "error",
        weightCol: str | None = None,
        predictionCol: str = "prediction",
        scoresCol: str = "scores",
        metricName: str = "calibrated_risk",
        estimator: Literal["exact", "plug-in"] = "exact",
        marginals: str | os.PathLike[str] | DataFrame | None = None,
        smoothing: float | None = None,
        interiorLabels: Literal["node", "leaf"] | None = None,
        penalties: str | os.PathLike[str] | DataFrame | pd.DataFrame | None = None,
        nodeDistances: str | os.PathLike[str] | None = None,
        dummy: Literal["root", "farthest"] = "root",
    ) -> None:
        super().__init__()
        self._setDefault(
            metricName="calibrated_risk",
            estimator="exact",
            marginals=None,
            smoothing=None,
            interiorLabels=None,
            nodeDistances=None,
            dummy="root",
        )
        self._set(**self._input_kwargs)

    @keyword_only
    def setParams(
        self: Stage,
        *,
        taxonomy: Taxonomy | None = None,
        labelCol: str = "label",
        labelSeparator: str | None = None,
        onInvalid: Literal["error", "skip"] = "error",
        weightCol: str | None = None,
        predictionCol: str = "prediction",
        scoresCol: str = "scores",
        metricName: str = "calibrated_risk",
        estimator: Literal["exact", "plug-in"] = "exact",
        marginals: str | os.PathLike[str] | DataFrame | None = None,
        smoothing: float | None = None,
        interiorLabels: Literal["node", "leaf"] | None = None,
        penalties: str | os.PathLike[str] | DataFrame | pd.DataFrame | None = None,
        nodeDistances: str | os.PathLike[str] | None = None,
        dummy: Literal["root", "farthest"] = "root",
    ) -> Stage:
        """Set the Params that are given, and leave the others. None restores a default.

        It takes the same keywords as the constructor, and returns this stage.

        Examples
        --------
        >>> from hierspark.ml import HierarchicalEvaluator
        >>> HierarchicalEvaluator().setParams(metricName="h_f1", smoothing=1).getMetricName()
        'h_f1'
        """
        return self._set(**self._input_kwargs)

    def getMetricName(self) -> str:
        """Get the value of `metricName`, or its default."""
        return self.getOrDefault(self.metricName)

    def setMetricName(self: Stage, value: str) -> Stage:
        """Set `metricName`."""
        return self._set(metricName=value)

    def getEstimator(self) -> str:
        """Get the value of `estimator`, or its default."""
        return self.getOrDefault(self.estimator)

    def setEstimator(self: Stage, value: str) -> Stage:
        """Set `estimator`."""
        return self._set(estimator=value)

    def getMarginals(self) -> str | os.PathLike[str] | DataFrame | None:
        """Get the value of `marginals`, or its default."""
        return self.getOrDefault(self.marginals)

    def setMarginals(self: Stage, value: str | os.PathLike[str] | DataFrame | None) -> Stage:
        """Set `marginals`."""
        return self._set(marginals=value)

    def getSmoothing(self) -> float | None:
        """Get the value of `smoothing`, or its default."""
        return self.getOrDefault(self.smoothing)

    def setSmoothing(self: Stage, value: float | None) -> Stage:
        """Set `smoothing`."""
        return self._set(smoothing=value)

    def getInteriorLabels(self) -> str | None:
        """Get the value of `interiorLabels`, or its default."""
        return self.getOrDefault(self.interiorLabels)

    def setInteriorLabels(self: Stage, value: str | None) -> Stage:
        """Set `interiorLabels`."""
        return self._set(interiorLabels=value)

    def getNodeDistances(self) -> str | None:
        """Get the value of `nodeDistances`, or its default."""
        return self.getOrDefault(self.nodeDistances)

    def setNodeDistances(self: Stage, value: str | os.PathLike[str] | None) -> Stage:
        """Set `nodeDistances`."""
        return self._set(nodeDistances=value)

    def getDummy(self) -> str:
        """Get the value of `dummy`, or its default."""
        return self.getOrDefault(self.dummy)

    def setDummy(self: Stage, value: str) -> Stage:
        """Set `dummy`."""
        return self._set(dummy=value)

    @mllib_names()
    def isLargerBetter(self) -> bool:
        """Say whether a larger value of the metric is better.

        Returns
        -------
        bool
            False for risks, losses, errors, distances and rates of mistakes.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> from hierspark.ml import HierarchicalEvaluator
        >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
        >>> evaluator = HierarchicalEvaluator(taxonomy=taxonomy)
        >>> evaluator.isLargerBetter(), evaluator.setMetricName("h_f1").isLargerBetter()
        (False, True)
        """
        name = self._require_metric_name()
        if name in probability_metric_names(self._require_taxonomy().depth.max()):
            return False
        return name in _OTHER_METRICS or metric(name).higher_is_better

    @mllib_names(input="dataset")
    def _evaluate(self, dataset: DataFrame) -> float:
        require_spark_frame(dataset)
        name, taxonomy = self._require_metric_name(), self._require_taxonomy()
        options = EvaluateOptions.of(self._option_values(EvaluateOptions))
        if name != "auprc" and name not in probability_metric_names(taxonomy.depth.max()):
            options = replace(options, scores_col=("",))  # no other metric reads the scores
        if name == BUSINESS_RISK and not options.has_penalties:
            raise InputError("business_risk needs --penalties. Set them, or use calibrated_risk.")
        if name == "structured_distance":
            require_distances(taxonomy, options)
        with closing(Cluster(dataset.sparkSession)) as cluster:
            require_unambiguous(dataset, options.label_col, taxonomy)
            assessment, _ = measure(cluster, dataset, taxonomy, options)
        table = metrics_table(assessment)
        values = table[table.classifier == self.getPredictionCol()].set_index("metric").value
        if values["invalid_rate"] > 0:
            warnings.warn(
                f"{100 * values['invalid_rate']:.3g}% of the predictions are null or not in the "
                "taxonomy, and were scored as the root. Map class indices back to labels first.",
                HiersparkWarning,
                stacklevel=4,  # past the decorator and `evaluate`
            )
        return float(values.get(name, float("nan")))

    def _require_metric_name(self) -> str:
        name = self.getMetricName()
        depth = self._require_taxonomy().depth.max()
        ratios = metric_names(depth, has_penalties=True)
        known = [*ratios, *_OTHER_METRICS, *probability_metric_names(depth)]
        if name not in known:
            raise InputError(f"`metricName` {name!r} is no metric. Use one of: {', '.join(known)}.")
        return name
