"""The jobs on rows with several labels, and on a taxonomy that is a DAG."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.corpora import shop_rows

from hierspark import load_costs

QUICK = {"text_col": "text", "word_ngrams": 1, "char_ngrams": "none", "c": 1}


@pytest.fixture(scope="module")
def sets(shop, tmp_path_factory):
    """Documents with two topics each, in the shop's taxonomy with bags under two parents."""
    folder, first, second = tmp_path_factory.mktemp("sets"), shop_rows(500, 0), shop_rows(500, 1)
    rows = first.assign(
        text=first.text + " " + second.text, label=list(zip(first.label, second.label, strict=True))
    )
    rows.assign(
        label=rows.label.map(list), joined=rows.label.map(" ; ".join), one=first.label
    ).to_parquet(folder / "rows.parquet")
    (folder / "dag.csv").write_text(shop.taxonomy.read_text() + "021,home,\n")
    return {"taxonomy": folder / "dag.csv", "input": folder / "rows.parquet"}


@pytest.mark.portable
def test_run_on_label_sets_in_a_dag(cli, sets, tmp_path):
    cli("run", **sets, **QUICK, test_fraction=0.2, output=tmp_path / "out")
    assert json.loads((tmp_path / "out/cost-matrix/run.json").read_text())["estimator"] == "exact"
    rows = pd.read_parquet(tmp_path / "out/predict/predictions")
    assert rows.prediction.map(len).max() > 1
    assert (
        rows.prediction.map(len).tolist()
        == rows.path.map(len).tolist()
        == rows.confidence.map(len).tolist()
    )
    value = (
        pd.read_parquet(tmp_path / "out/evaluate/metrics").set_index(["classifier", "metric"]).value
    )
    assert value["prediction", "h_f1"] > 0.85
    assert value["prediction", "calibrated_risk"] < value["baseline_root", "calibrated_risk"] / 3
    assert (
        pd.read_parquet(tmp_path / "out/evaluate/confusions")
        .label.str.contains(" | ", regex=False)
        .any()
    )


def test_delimited_strings_are_arrays_and_single_sets_are_labels(cli, shop, sets, tmp_path):
    def costs(name, **flags):
        cli("cost-matrix", **sets | flags, output=tmp_path / name, estimator="exact")
        return load_costs(tmp_path / name)

    arrays = costs("arrays")
    assert_array_equal(
        costs("strings", label_col="joined", label_separator=";").costs, arrays.costs
    )
    assert len(costs("distinct", layout="label").ids) == len(
        {tuple(labels) for labels in arrays.labels}
    )
    single = {"taxonomy": shop.taxonomy, "label_col": "one"}
    assert_array_equal(
        costs("sets of one", **single, label_separator=";").costs, costs("one", **single).costs
    )


def test_binarized_on_a_dag_with_single_labels_answers_one_node(cli, sets, tmp_path):
    given = {"input": sets["input"], "label_col": "one"}
    cli("train", **sets | given, **QUICK, learner="binarized", output=tmp_path / "m")
    assert "top-down" in cli("predict", **given, model=tmp_path / "m", output=tmp_path / "p").out
    rows = pd.read_parquet(tmp_path / "p/predictions")
    assert np.mean(rows.prediction == rows.label) > 0.45
    refused = cli(
        "predict", **given, model=tmp_path / "m", top_k=2, output=tmp_path / "q", expect=2
    )
    assert "--top-k needs single labels" in refused.err


@pytest.mark.parametrize(
    ("job", "flags", "alternative"),
    [
        ("cost-matrix", {"estimator": "scan"}, "--estimator exact"),
        ("train", {"learner": "cost-svm", "text_col": "text"}, "--learner one-vs-rest"),
        ("evaluate", {"estimator": "landing-strip", "prediction_col": "one"}, "--estimator exact"),
    ],
)
def test_what_has_no_meaning_for_sets_is_refused(
    cli, shop, sets, tmp_path, job, flags, alternative
):
    said = cli(
        job, taxonomy=shop.taxonomy, input=sets["input"], **flags, output=tmp_path / "o", expect=2
    ).err
    assert f"several labels. Use {alternative}" in said


def test_a_set_with_an_unknown_member_is_rejected_whole(cli, shop, tmp_path):
    pd.DataFrame({"label": [["010", "030"], ["010", "toys"], [], None, ["011", None]]}).to_parquet(
        tmp_path / "rows.parquet"
    )
    cli(
        "marginals",
        taxonomy=shop.taxonomy,
        input=tmp_path / "rows.parquet",
        on_invalid="skip",
        output=tmp_path / "m",
    )
    reasons = pd.read_parquet(tmp_path / "m/rejected").reason
    assert (len(reasons), "the label 'toys' is not in the taxonomy" in set(reasons)) == (4, True)
    assert pd.read_parquet(tmp_path / "m/nodes")["count"].sum() == 6
