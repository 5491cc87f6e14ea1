"""A classifier for each node given its parents, for label sets and DAGs."""
