"""Trained models: the featuriser, the weights, scoring and the stored format. No Spark."""
