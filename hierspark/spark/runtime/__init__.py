"""Running Python code on Spark, in the same way on classic Spark and on Spark Connect.

- `session` finds or starts the SparkSession.
- `cluster` caches and broadcasts working data, with the help of `broadcast`, and names the stages
  of a job, with the help of `monitor`.
- `columns` finds the user's columns and converts them to text or numbers.
- `arrow` moves tables between Spark and Python, and `pickled_records` moves Python objects.
- `reduction` sums a function over the parts of a DataFrame.
- `placement` gives each group of rows a partition of its own.
- `failures` turns Spark's exceptions into errors that name a remedy.
- `worker` frees memory in a Python worker.
"""
