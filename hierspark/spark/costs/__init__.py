"""The cost matrix of a DataFrame."""
