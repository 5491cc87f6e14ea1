import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def train(cli, shop, tmp_path):
    """Train and predict; the summary, the test rows' scores, and the accuracy."""

    def run(**flags):
        model, out = tmp_path / "model", tmp_path / "out"
        cli("train", **flags_of(shop), **flags, output=model, overwrite=True)
        cli("predict", model=model, input=shop.test, scores=True, output=out, overwrite=True)
        rows = pd.read_parquet(out / "predictions").sort_values("id")
        summary = json.loads((model / "model.json").read_text())["summary"]
        return summary, np.stack(rows.scores), (rows.prediction == rows.label).mean()

    return run


def flags_of(shop):
    words = {"text_col": "text", "word_ngrams": "1", "char_ngrams": "none"}
    return {**shop.flags, **words, "learner": "cost-svm"}


@pytest.mark.portable
def test_a_tuned_model_is_saved_and_predicts(train):
    summary, _, accuracy = train()
    assert accuracy > 0.85
    assert (summary["shards"], summary["not_converged"]) == (1, 0)
    assert len(summary["trials"]) >= 2
    assert 0 < summary["duals"] < 600 * 6
    assert summary["weights"] > 0


@pytest.mark.portable
@pytest.mark.slow
def test_training_split_by_rows_agrees_with_one_task(spark, train, tmp_path):
    fixed = {"c": 0.05, "temperature": 1, "seed": -1}
    scratch = {"scratch": tmp_path / "scratch"} if "connect" in type(spark).__module__ else {}
    _, whole, _ = train(**fixed)
    summary, split, _ = train(**fixed, **scratch, task_memory=0.2)
    assert (summary["shards"], summary["not_converged"]) == (2, 0)
    assert np.abs(split - whole).mean() < 0.005


@pytest.mark.slow
def test_stored_costs_are_read_whole_and_the_path_layout_is_refused(cli, shop, train, tmp_path):
    fixed = {"c": 0.3, "temperature": 1, "regulariser": "plain"}
    fixed["node_text"] = "none"  # a stored matrix has no costs for node texts
    _, exact, _ = train(**fixed)
    for layout in ("dense", "label", "path"):
        cli("cost-matrix", **shop.flags, estimator="exact", layout=layout, output=tmp_path / layout)
    for layout in ("dense", "label"):
        assert_allclose(train(**fixed, costs_from=tmp_path / layout)[1], exact, atol=0.02)
    flags = {**flags_of(shop), "output": tmp_path / "refused", "expect": 2}
    refusal = cli("train", **flags, costs_from=tmp_path / "path").err
    assert "--layout label or dense" in refusal
    refusal = cli("train", **flags, task_memory=0.005).err
    assert all(name in refusal for name in ("one-vs-rest", "--max-features", "--task-memory"))
