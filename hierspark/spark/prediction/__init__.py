"""Applying a model to a Spark DataFrame.

`predictor` finds the input columns, broadcasts a `BatchPredictor` from `hierspark.model`, and runs
it on each Arrow batch. How predictions are made belongs in `hierspark.model`, which has no Spark.
"""
