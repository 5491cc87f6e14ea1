"""Evaluating the predictions in a DataFrame.

`measure` is the entry point. It uses `outcomes` to select and group the rows, and hands the groups
to `hierspark.evaluation`, which defines the metrics and builds the tables. A new metric goes there.
`scanned_risk` runs the two estimators that need single rows, and `examples` finds example rows.
"""
