"""Cases that users reported to other libraries, as far as they need no Spark."""

import numpy as np
import pytest

from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.metrics import all_metrics

pytestmark = pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")

SHOP = Taxonomy.read(b"Men > Shoes\nMen > Hats\nWomen > Shoes\nGifts\n")


def scores(truth, predictions, taxonomy=SHOP, **options):
    return all_metrics(truth, predictions, taxonomy, **options)["value"]


def test_two_nodes_of_one_name_share_nothing():
    assert scores(["Men > Shoes"], ["Women > Shoes"])["h_f1"] == 0


def test_a_label_that_training_never_saw_has_a_finite_cost_and_is_counted():
    values = scores(["Gifts", "Hats"], ["Hats", "Hats"], marginals=["Hats", "Men > Shoes"])
    assert 0 < values["calibrated_risk"] < np.inf
    assert values["unseen_label_rate"] == 0.5


@pytest.mark.parametrize("truth", [None, np.nan, ""])
def test_a_missing_truth_is_no_class(truth):
    with pytest.raises(InputError, match="null or empty"):
        scores(["Hats", truth], ["Hats", "Hats"])


@pytest.mark.parametrize("prediction", [None, np.nan, "", "Boots"])
def test_an_invalid_prediction_is_scored_as_the_root(prediction):
    truth = ["Hats", "Gifts"]
    values, root = (scores(truth, ["Hats", label]) for label in (prediction, "ALL"))
    assert (values["invalid_rate"], root["invalid_rate"]) == (0.5, 0)
    assert values["calibrated_risk"] == root["calibrated_risk"] > 0


def test_precision_of_only_root_predictions_is_null():
    assert np.isnan(scores(["Hats", "Gifts"], ["ALL", "ALL"])["h_precision"])


def test_numbers_match_their_text_and_lost_zeros_give_a_warning():
    taxonomy = Taxonomy.read(b"child,parent\n000123,\n45,\n")
    assert scores([45, 45], ["45", "45"], taxonomy)["accuracy"] == 1
    with pytest.warns(HiersparkWarning):
        assert scores([123.0, 45.0], ["000123", "45"], taxonomy)["accuracy"] == 1


def test_words_for_null_are_ordinary_nodes():
    words = ["NA", "None", "null", "root", "ALL"]
    taxonomy = Taxonomy.read("child,parent\n{},\n".format(",\n".join(words)).encode())
    assert sorted(taxonomy.ids[1:]) == sorted(words)
    values = scores(words, words, taxonomy)
    assert (values["h_f1"], values["invalid_rate"]) == (1, 0)
