"""Estimators, Models and Evaluators for ``pyspark.ml``."""
