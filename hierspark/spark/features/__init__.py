"""Fitting a featuriser on a DataFrame."""
