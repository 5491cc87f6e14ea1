"""Estimators, Models and Evaluators for ``pyspark.ml``."""

from hierspark.ml.classifier import HierarchicalClassifier, HierarchicalClassifierModel
from hierspark.ml.evaluator import HierarchicalEvaluator

__all__ = ["HierarchicalClassifier", "HierarchicalClassifierModel", "HierarchicalEvaluator"]
