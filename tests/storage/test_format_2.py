"""The models that only format 2 can store must predict the same in later versions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hierspark import load_model

STORED = Path(__file__).parents[1] / "fixtures/format-2"
EXPECTED = json.loads((STORED / "expected.json").read_text())
ROWS = pd.DataFrame(EXPECTED.pop("rows"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_predicts_as_it_did(name):
    predicted = load_model(STORED / name).predict(ROWS, scores=True)
    expected = pd.DataFrame(EXPECTED[name])
    assert predicted.prediction.to_json() == expected.prediction.to_json()
    assert_allclose(np.stack(predicted.scores), np.stack(expected.scores), atol=1e-4)
    if "expected_loss" in expected:
        assert_allclose(predicted.expected_loss, expected.expected_loss, atol=1e-4)
