"""What the learners share: training batches, node classifiers and the scorer protocol."""
