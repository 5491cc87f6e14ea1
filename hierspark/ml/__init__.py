"""Estimators, Models and Evaluators for ``pyspark.ml``."""

from hierspark.ml.evaluator import HierarchicalEvaluator

__all__ = ["HierarchicalEvaluator"]
