import json

import numpy as np
import pandas as pd
import pytest
from support.corpora import shop_rows

from hierspark import Taxonomy
from hierspark.report.training import summarise_training

WORDS = {"text_col": "text", "word_ngrams": 1, "char_ngrams": "none"}
FIXED = {"c": 1, "temperature": 0.25}


@pytest.fixture
def trained(cli, shop, tmp_path):
    """Train and predict; gives the summary, the predictions and what predict warned of."""

    def run(rows=None, **flags):
        sources = {"input": shop.train}, {"input": shop.test}
        if rows is not None:
            rows.to_parquet(tmp_path / "rows.parquet")
            sources = ({"input": tmp_path / "rows.parquet"},) * 2
        cli(
            "train",
            taxonomy=shop.taxonomy,
            **sources[0],
            output=tmp_path / "m",
            overwrite=True,
            **flags,
        )
        said = cli(
            "predict", model=tmp_path / "m", **sources[1], output=tmp_path / "p", overwrite=True
        )
        summary = json.loads((tmp_path / "m/model.json").read_text())["summary"]
        return summary, pd.read_parquet(tmp_path / "p/predictions").sort_values("id"), said.err

    return run


def accuracy(predicted):
    return (predicted.label == predicted.prediction).mean()


@pytest.mark.portable
def test_training_from_disk_or_data_parallel_matches_a_single_task(trained, shop, tmp_path):
    answers = []
    for memory, disk, regimes in ((600, 0, (0, 0)), (0.3, 9, (4, 0)), (0.3, 0, (0, 4))):
        summary, rows, _ = trained(**WORDS, **FIXED, task_memory=memory, task_disk=disk, seed=-1)
        assert (summary["from_disk"], summary["data_parallel"]) == regimes
        assert (summary["not_converged"], summary["trials"]) == (0, [])
        answers.append(rows.reset_index())
    for rows in answers[1:]:
        agrees = rows.prediction == answers[0].prediction
        assert agrees.mean() >= 0.99
        assert (rows.confidence - answers[0].confidence)[agrees].abs().mean() < 0.01


@pytest.mark.parametrize(
    "flags",
    [
        {"base": "logistic"},
        pytest.param({"base": "naive-bayes", "task_memory": 0.2}, marks=pytest.mark.slow),
    ],
)
def test_built_in_bases_are_tuned_on_held_out_rows(trained, flags):
    summary, rows, _ = trained(**WORDS, **flags)
    assert summary["c"] == min(summary["trials"], key=lambda trial: trial["brier_score"])["c"]
    assert 80 < summary["held_out_rows"] < 160
    top, *_, bottom = summary["held_out_by_level"]
    assert (top["level"], top["rows"], bottom["level"]) == (1, summary["held_out_rows"], 3)
    assert 0 < top["log_loss"] <= bottom["log_loss"] < 1
    assert 0 < bottom["calibration_error"] < 0.2
    assert f"{bottom['calibration_error']:.3f}" in summarise_training(summary).splitlines()[-1]
    assert accuracy(rows) > 0.8


def test_a_scikit_learn_base_states_its_sampling_and_its_need_for_trust(trained):
    base = {"base": "sklearn.ensemble.RandomForestClassifier", "base_param": "n_estimators=10"}
    summary, rows, warned = trained(**WORDS, **base, task_memory=0.3, seed=2**63 - 1)
    assert summary["sampled"] == 4
    assert "random sample" in summary["notes"][1]
    assert "trust" in warned
    assert accuracy(rows) > 0.7


def test_dense_features_in_any_units(trained):
    random = np.random.default_rng(0)
    kinds = random.integers(4, size=300)
    x = (np.eye(4)[kinds] + random.normal(0, 0.15, (300, 4))) * [1e-4, 1, 1e3, 1e6] + 50
    rows = pd.DataFrame(
        {"id": range(300), "x": list(x), "label": np.array(["010", "011", "020", "030"])[kinds]}
    )
    summary, predicted, _ = trained(rows, features_col="x")
    assert (summary["not_converged"], accuracy(predicted) > 0.95) == (0, True)


def test_row_weights_several_text_columns_and_own_costs_steer_the_model(trained, shop):
    rows = pd.DataFrame(
        {
            "id": range(4),
            "a": "東京",
            "b": "x",
            "label": ["010", "010", "010", "030"],
            "w": [1, 1, 1, 50],
        }
    )
    flags = {"text_col": ["a", "b"], **FIXED}
    assert set(trained(rows, **flags)[1].prediction) == {"010"}
    assert set(trained(rows, **flags, weight_col="w")[1].prediction) == {"030"}
    taxonomy = Taxonomy.read(shop.taxonomy)
    costs = np.where(
        np.isin(np.arange(len(taxonomy)), taxonomy.ancestors(taxonomy.index("030"))[1:]), 0, 2.0
    )
    costs[0] = 1
    assert set(trained(rows.assign(m=[costs] * 4), **flags, costs_col="m")[1].prediction) == {"030"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"base": "sklearn.linear_model.Ridge"}, "not a classifier"),
        ({"base": "sklearn.svm.SVC", "base_param": "sea=1"}, "'sea'"),
        ({"base": "sklearn.svm.SVC", "c": 2}, "--c cannot be honoured"),
        ({"learner": "cost-svm", "base": "svm"}, "--base cannot be honoured"),
        ({"regulariser": "plain"}, "--regulariser cannot be honoured"),
        ({"char_ngrams": "5-3"}, "must look like"),
        ({"weight_col": "w"}, "negative weight"),
    ],
)
def test_refusals(cli, shop, tmp_path, flags, message):
    shop_rows(20, 0).assign(w=-1).to_parquet(tmp_path / "rows.parquet")
    given = {"taxonomy": shop.taxonomy, "input": tmp_path / "rows.parquet", "text_col": "text"}
    assert message in cli("train", **given, **flags, output=tmp_path / "m", expect=2).err
