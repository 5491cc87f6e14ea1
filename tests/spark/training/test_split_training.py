import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.servers import ROOT

from hierspark import load_model
from hierspark.learners.split.problems import MAX_COMBINATIONS

WORDS = {"learner": "split", "text_col": "text", "word_ngrams": 1, "char_ngrams": "none"}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Up to three of twelve topics, which a row names; `both` is below the first two."""
    folder, random = tmp_path_factory.mktemp("wide"), np.random.default_rng(0)
    topics = [f"t{k}" for k in range(12)]
    labels = [random.choice(topics, 1 + k % 3, replace=False).tolist() for k in range(600)]
    labels = [[*nodes, "both"] if {"t0", "t1"} <= set(nodes) else nodes for nodes in labels]
    labels += [["both", "t0", "t1"]] * 20
    texts = [" ".join([*nodes, f"n{k % 50}"]) for k, nodes in enumerate(labels)]
    pd.DataFrame({"text": texts, "label": labels}).to_parquet(folder / "rows.parquet")
    edges = ["child,parent", *(f"{topic}," for topic in topics), "both,t0", "both,t1"]
    (folder / "dag.csv").write_text("\n".join(edges))
    return {"taxonomy": folder / "dag.csv", "input": folder / "rows.parquet"}


@pytest.mark.portable
def test_a_wide_split_keeps_its_commonest_combinations(cli, wide, tmp_path):
    said = cli("train", **wide, **WORDS, c=1, output=tmp_path / "m").out
    model = load_model(tmp_path / "m")
    assert model.summary["combinations"] == 12 + MAX_COMBINATIONS + 1
    assert f"{model.summary['shared_rows']} rows hold a combination" in said
    predicted = model.predict(["t0 t1 both", "t7"])
    assert predicted.prediction.map(list).tolist() == [["both"], ["t7"]]
    assert model.top_features("t7").feature[0] == "t7"


@pytest.mark.filterwarnings("ignore:The model holds pickled")
def test_a_tree_with_capped_combinations(cli, wide, tmp_path):
    flags = {"base": "sklearn.tree.DecisionTreeClassifier", "temperature": 1, "max_combination": 1}
    flags["node_text"] = "none"  # whose rows would be counted too
    cli("train", **wide, **WORDS, **flags, output=tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert (model.summary["classifiers"], model.summary["shared_rows"]) == (1, 420)
    predicted = model.predict(pd.read_parquet(wide["input"]))
    assert set(predicted.prediction.map(len)) == {1}
    assert predicted.prediction[0][0] == pd.read_parquet(wide["input"]).label[0][0]


def test_single_labels_from_counts_in_a_task_and_data_parallel(cli, shop, tmp_path):
    flags = {"base": "naive-bayes", "term_weights": "counts", "c": 1, "temperature": 1}
    rows, predictions = pd.read_parquet(shop.test), []
    for name, memory in {"task": 600, "parallel": 0.3}.items():
        cli("train", **shop.flags, **WORDS, **flags, task_memory=memory, output=tmp_path / name)
        model = load_model(tmp_path / name)
        assert model.featuriser.counts
        assert bool(model.summary["data_parallel"]) == (name == "parallel")
        predictions.append(model.predict(rows, scores=True, top_k=2))
    assert np.mean(predictions[0].prediction == rows.label) > 0.8
    assert_allclose(*(np.stack(table.scores) for table in predictions), atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"features_col": "x", "term_weights": "counts"}, "there is no --text-col"),
        ({"text_col": "text", "max_combination": 2}, "only --learner split"),
    ],
)
def test_options_without_a_use_are_refused(cli, shop, tmp_path, flags, reason):
    assert reason in cli("train", **shop.flags, **flags, output=tmp_path / "m", expect=2).err


@pytest.mark.slow
@pytest.mark.parametrize(("learner", "paper"), [("binarized", 0.217), ("split", 0.251)])
def test_the_papers_reuters_experiment(data, cli, tmp_path, learner, paper):
    folder, out = data / "reuters_wu2005", tmp_path / "out"
    rows = {"taxonomy": folder / "taxonomy.csv", "input": sorted(folder.glob("*.parquet"))}
    config = ROOT / "conf/cross-validate.reuters.yaml"
    cli("cross-validate", config=config, **rows, learner=learner, output=out)
    metrics = pd.read_parquet(out / "metrics").set_index(["classifier", "metric"])
    distance = metrics.loc["prediction", "structured_distance"]
    assert (distance.rows, distance.value) == (670, pytest.approx(paper, abs=0.05))
    assert round(sum(json.loads((out / "run.json").read_text())["level_weights"]), 3) == 1.268
