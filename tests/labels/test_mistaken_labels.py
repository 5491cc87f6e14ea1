"""Labels in a form that would be misread: 0/1 vectors, numbers, and sets as text."""

import numpy as np
import pytest

from hierspark import InputError, Taxonomy
from hierspark.metrics import accuracy

NUMBERED = Taxonomy.from_edges([(str(node), "all") for node in range(4)])
CODES = Taxonomy.from_edges([("10.1", "10"), ("10.11", "10.1"), ("10.2", "10"), ("10.20", "10.2")])
FOOD = Taxonomy.from_edges([("pear", "food"), ("plum", "food"), ("rye bread", "food")])


@pytest.mark.parametrize("dtype", [int, float, bool])
@pytest.mark.parametrize("vectors", [[[1, 0, 1, 0], [0, 1, 0, 0]], [[1, 0], [0, 1]]])
def test_indicator_vectors_are_refused(vectors, dtype):
    vectors = np.array(vectors, dtype)
    with pytest.raises(InputError, match="labels are 0/1 indicator vectors"):
        accuracy(vectors, [[0, 2], [1]], NUMBERED)
    with pytest.raises(InputError, match="predictions are 0/1 indicator vectors"):
        accuracy([[0, 2], [1]], vectors, NUMBERED)


@pytest.mark.parametrize(
    "sets", [[0, 1], [[0, 1]], [[0, 1], [1]], [[0, 1], [0, 2]], [[1, 1, 0], [2, 3, 3]]]
)
def test_sets_of_the_nodes_0_and_1_are_not(sets):
    assert accuracy(sets, sets, NUMBERED) == 1


def test_a_number_that_fits_two_ids_is_refused():
    with pytest.raises(InputError, match=r"`y_true`.*10\.2 fits the ids '10\.2', '10\.20'"):
        accuracy([10.20, 10.11], ["10.20", "10.11"], CODES)
    with pytest.raises(InputError, match="`y_pred`"):
        accuracy(["10.20"], [np.array([10.2], np.float32)], CODES)
    assert accuracy([10.1, 10.11, "10.2"], ["10.1", "10.11", "10.20"], CODES) == 2 / 3


@pytest.mark.parametrize(
    ("label", "separator"),
    [
        ("['pear', 'rye bread']", ","),
        ('["plum"]', ","),
        ("{pear,plum}", ","),
        ("<plum> <pear>", " "),
        ("pear; rye bread", ";"),
    ],
)
def test_a_set_as_text_is_told_its_separator(label, separator):
    with pytest.raises(InputError, match=f"looks like a set.*separator\\W* '{separator}'"):
        accuracy([label], ["pear"], FOOD)


def test_an_unknown_label_with_spaces_is_not_called_a_set():
    with pytest.raises(InputError) as refusal:
        accuracy(["pear tart"], ["pear"], FOOD)
    assert "set" not in str(refusal.value)
