"""Trained models: predicting with them and storing them, without Spark.

A row becomes a prediction in three steps. A featuriser (`hierspark.features`) turns it into
features, a scorer (`hierspark.learners`) turns those into P(subtree) for the nodes, and a decoder
chooses a node from these probabilities.

- `classifier` has `Model`, which holds a featuriser and a scorer. `explanation` chooses the
  features that it lists.
- `decoding` chooses one node of a tree, and `set_decoding` chooses label sets and nodes of a DAG.
  `priced_decoding` does both under penalties, and `table_decoding` by a table of costs.
  `correctness` finds the threshold for a wanted fraction of correct predictions.
- `prediction` and `set_prediction` run the three steps on a batch, and build the output columns.
  `assembly` chooses their parts for a model.
- `expectation` computes what the probabilities expect of a prediction, and `reliability` corrects
  that on the labelled rows of `reference`.
- `external_scores` and `coherence` put another model's probabilities in place of the first two.
- `migration` carries a model to a new version of its taxonomy, and `migrated_store` stores that.
- `store` is the stored format, `training_record` its options and row counts, and `locations`
  finds the folder.

A new decoding rule goes in `decoding`, and among the choices of `DecodeOptions.decode`. A new
kind of scorer or featuriser is registered in `store`.
"""
