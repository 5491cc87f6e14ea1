"""Metrics, intervals, comparisons and gates for hierarchical classifiers, without Spark.

To add a metric:

1. Add an entry to `METRICS` in `metrics.py`: a function that gives each row's numerator and
   denominator. The job, `all_metrics` and the Evaluator then report it, with intervals, slices,
   gates and history.
2. Add its definition to `metrics` in `tests/support/oracles.py`, which the tests compare it with,
   and a row to the table of metrics in the manual.

An evaluation goes through these modules in order:

| step | modules |
|---|---|
| read the rows, grouped by label and predictions | `row_weights`, `grouped_counts`, `slices` |
| score each distinct pair of label and prediction | `metrics`, `structured_distance`, `distances` |
| score rankings, and count invented categories | `rankings`, `unknown_predictions` |
| sum the scores, and then their variances | `assess`, which runs `baselines`, `sums`, `variances` |
| charge the business loss to the nodes that the penalties list | `penalised_nodes` |
| build the tables | `estimates`, `explanations`, `reliability`, `gates`, held in `results` |

For rows without labels, `monitoring` has the tables of `monitor`, and `audit` the estimates from a
sample.

`intervals` and `bounds` hold the statistical formulas. `average_precision`, `probabilities` and
`landing_strip` need single rows, so they are called separately. There are two entry points:
`hierspark.metrics` for arrays, and `hierspark.spark.evaluation` for DataFrames.
"""
