"""Validating and counting the labels of a DataFrame."""
