"""The tables that hierspark stores, and what they mean. None of this needs Spark.

| module | subject |
|---|---|
| `nodes` | the `nodes/` table of an output: a taxonomy with its label counts |
| `weighting` | choosing between a table's own label counts and stored ones |
| `costs` | the `costs/` table of the `cost-matrix` job, as NumPy arrays |
| `history` | the metrics of past evaluations |

`hierspark.io` handles the files themselves. A new kind of stored table gets a module here. Write
its column names as strings on both sides, so that renaming a field cannot change the format.
"""
