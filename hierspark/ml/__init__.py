"""An Estimator, its Model and an Evaluator for `pyspark.ml`'s Pipeline and CrossValidator.

`classifier` and `evaluator` hold the three stages. Saved stages record those modules' names, so
the classes must stay there. `params` has what all stages share, `classifier_params` the Params of
the Estimator and its Model, and `persistence` saves and loads them.

A new option of training or decoding needs a Param, a getter and a setter in `classifier_params`,
and an entry in the docstring of `HierarchicalClassifier`. `tests/ml/test_params.py` checks that.
"""

from hierspark.ml.classifier import HierarchicalClassifier, HierarchicalClassifierModel
from hierspark.ml.evaluator import HierarchicalEvaluator

__all__ = ["HierarchicalClassifier", "HierarchicalClassifierModel", "HierarchicalEvaluator"]
