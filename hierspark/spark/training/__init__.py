"""Training a model on a DataFrame."""
