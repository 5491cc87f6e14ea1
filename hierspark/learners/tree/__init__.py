"""One-vs-rest among siblings, for single labels on a tree."""
