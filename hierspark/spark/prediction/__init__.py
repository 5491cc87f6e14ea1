"""Applying a model to a DataFrame."""
