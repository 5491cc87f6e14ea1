"""Aggregating the predictions in a DataFrame for evaluation."""
