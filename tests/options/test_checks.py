"""Options are converted to their declared types, and those that conflict are refused."""

from pathlib import Path

import pytest

from hierspark import InputError
from hierspark.options.evaluation import EvaluateOptions, Gate
from hierspark.options.prediction import ScoresOptions
from hierspark.options.steps import RowOptions
from hierspark.options.training import TrainOptions

SKLEARN = "sklearn.tree.DecisionTreeClassifier"


def test_values_take_their_declared_types():
    options = TrainOptions(text_col="title", seed="7", c=2, scratch=Path("tmp"), id_col=None)
    assert (options.text_col, options.seed, options.id_col) == (("title",), 7, "id")
    assert (repr(options.c), options.scratch) == ("2.0", "tmp")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"max_features": 1.5}, "must be a whole number of at least 1, not 1.5"),
        ({"c": True}, "must be a number of at least 1e-09, not True"),
        ({"c": "nan"}, "must be a number of at least 1e-09, not 'nan'"),
        ({"id_col": True}, "must be one piece of text"),
        ({"fill_missing": 1}, "must be true or false"),
        ({"regulariser": "l1"}, "must be one of tree, plain"),
        ({"word_ngrams": "2-1"}, "must look like 1, 1-2 or none"),
        ({"char_ngrams": ""}, "must look like 1, 1-2 or none"),
        ({"word_ngrams": "none", "char_ngrams": "0"}, "cannot both be none"),
        ({"learner": "split", "costs_from": "m"}, "--costs-from cannot .* uses no costs"),
        ({"costs_from": "m", "costs_col": "x"}, "--costs-col cannot .* already come"),
        ({"learner": "cost-svm", "base": "svm"}, "--base cannot"),
        ({"regulariser": "tree"}, "--regulariser cannot"),
        ({"max_combination": 2}, "--max-combination cannot"),
        ({"base": "naive-bayes", "max_weights": 9}, "--max-weights cannot"),
        ({"base_param": "C=1"}, "--base-param cannot"),
        ({"base": SKLEARN, "c": 1}, "--c cannot"),
        ({"text_col": (), "features_col": "x", "embed": "m"}, "--embed cannot .* no --text-col"),
        ({"base": "naive-bayes", "embed": "m"}, "--embed cannot .* negative"),
        ({"embed": ""}, "--embed is empty"),
        ({"fill_missing": True}, "--fill-missing cannot"),
        ({"text_col": (), "features_col": "x", "max_features": 9}, "--max-features cannot"),
    ],
)
def test_bad_training_options_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        TrainOptions.of({"text_col": "text"} | values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"estimator": "scan", "marginals": "m"}, "cannot honour --marginals"),
        ({"estimator": "scan", "smoothing": 1}, "cannot honour --smoothing"),
        ({"estimator": "landing-strip", "weight_col": "w"}, "cannot honour --weight-col"),
        ({"predictions": ["a=x.csv", "a=y.csv"]}, "with a name of its own"),
        ({"predictions": "x.csv"}, "must be NAME=SOURCE"),
        ({"label_map": ["x.csv", "y.csv"]}, "once for a column"),
        ({"gate": "accuracy>=high"}, "must look like"),
        ({"gate": "calibrated_risk<=2"}, "A gate on the risk needs --marginals"),
    ],
)
def test_bad_evaluation_options_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        EvaluateOptions.of(values)


@pytest.mark.parametrize("values", [{"min_mass": 0}, {"leaves_only": True}, {"marginals": "self"}])
def test_decoding_by_counts_needs_marginals(values):
    with pytest.raises(InputError, match="needs --marginals DIR"):
        ScoresOptions(scores_kind="label", **values).check_scores()


def test_a_gate_is_parsed():
    text = " ours : accuracy >= 0.9"
    assert Gate.parse(text) == Gate(text, "ours", "accuracy", is_ceiling=False, threshold=0.9)


def test_a_label_map_may_have_an_equals_sign_in_its_path():
    maps = RowOptions(label_map=["maps/year=2024/ids.csv", "vendor=v.csv"]).label_maps
    assert maps == {"": "maps/year=2024/ids.csv", "vendor": "v.csv"}
