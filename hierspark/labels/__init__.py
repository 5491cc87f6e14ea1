"""The labels of a table, and how many rows each node has. Nothing here uses Spark.

- `label_sets` holds a column of labels as nodes. A single label is a set of one.
- `raw_labels` converts a column of text to label sets.
- `mistaken_labels` recognises 0/1 vectors, sets as text, and numbers that fit two ids.
- `marginals` holds the row counts of the nodes, from which the loss is computed.
- `counts` goes from a table of text to its marginals, and reports labels that match no node.
- `interior` moves rows that are labelled with an interior node to an added leaf.
- `audit` measures how evenly each node's rows divide among its children.
"""
