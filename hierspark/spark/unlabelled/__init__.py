"""Learning about rows that have no labels, from what a model expects of them.

`reference` prepares a predictor that knows how reliable it is. With it, `monitoring` sums the
expectations of all rows, and `sampling` chooses some to label. Each takes one pass.
"""
