"""Featurisers, which turn text, table columns and vectors into sparse rows, without Spark.

A featuriser has a `size`, which is its number of features. Its `transform` takes a list of Arrow
columns and returns a float32 CSR matrix, and its `describe` names features for a reader.

- `text` has the TF-IDF featuriser. `text_terms` splits text into terms, `frequent_terms` chooses
  the vocabulary, `text_limits` bounds their memory, and `text_kernel` holds their compiled loops.
- `table` has the featuriser of numbers, categories and vectors side by side.
- `vectors` has the featuriser of one column of vectors, and reads and writes Spark's vectors.
- `embedding` has the featuriser of a sentence encoder's output, and `encoder` finds and runs that.
- `blocks` puts several of these side by side, and divides any featuriser's features into blocks.
- `arrays` converts lists, NumPy arrays and pandas objects to the Arrow columns that these take,
  and `records` finds the columns that lie inside nested records.

`hierspark.spark.features` fits a featuriser on a DataFrame, and `hierspark.model.store` stores it.
"""
