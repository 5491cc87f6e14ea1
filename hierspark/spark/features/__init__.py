"""Fitting a featuriser of `hierspark.features` on a Spark DataFrame.

`fitting` checks the input columns, chooses the kind of featuriser, and fits those of text and of
vectors. `table` fits that of an ordinary table. `embedding` runs a sentence encoder on the
executors. `text_size` guards against large texts.
"""
