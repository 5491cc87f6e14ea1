import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hierspark
from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.labels.marginals import Marginals
from hierspark.options.training import TrainOptions
from hierspark.spark.training.node_texts import choose_node_rows

NAMES = {"1": "Drinks", "11": "Green tea", "12": "Roast coffee", "13": "Orange juice"}
NAMES |= {"2": "Tools", "21": "Claw hammer", "22": "Power drill", "23": "Garden spade"}
EDGES = [(node, node[:-1] or None) for node in NAMES]
TAXONOMY = Taxonomy.from_edges(EDGES, NAMES)
SEEN = ["11", "12", "21", "22", "23"]
WORDS = {"text_col": "text", "word_ngrams": "1", "char_ngrams": "none"}


def offers(n_rows, seed=0):
    """Texts with some words of the label's name, among noise."""
    random = np.random.default_rng(seed)
    labels = random.choice(SEEN, n_rows).tolist()
    texts = [
        " ".join(
            [word for word in NAMES[label].split() if random.random() < 0.8]
            + [f"noise{k}" for k in random.integers(0, 200, 3)]
        )
        for label in labels
    ]
    return pd.DataFrame({"id": range(n_rows), "text": texts, "label": labels})


@pytest.mark.portable
def test_a_named_leaf_without_rows_is_predicted_and_never_counted(spark, tmp_path):
    rows = offers(400)
    model = hierspark.train(spark.createDataFrame(rows), TAXONOMY, **WORDS)
    model.save(tmp_path / "model")
    loaded = hierspark.load_model(tmp_path / "model")

    texts = ["fresh orange juice", "claw hammer"]
    predicted = loaded.predict(texts, decode="most-likely", top_k=2, scores=True)
    assert predicted.prediction.tolist() == ["13", "21"]
    np.testing.assert_array_equal(
        np.stack(predicted.scores), np.stack(model.predict(texts, scores=True).scores)
    )
    explained = loaded.explain(texts[0], decode="most-likely")
    assert set(explained.feature[explained.node == "13"]) == {"orange", "juice"}
    assert loaded.predict(texts[:1], decode="most-likely", min_mass=0.01).prediction[0] != "13"

    nodes = pd.read_parquet(tmp_path / "model/nodes").set_index("node")
    assert nodes.direct_count[nodes.direct_count > 0].to_dict() == dict(rows.label.value_counts())
    assert (loaded.marginals.rows, loaded.summary["node_texts"]) == (400, 6)


def test_node_text_none_ignores_the_names(spark):
    df = spark.createDataFrame(offers(40))
    model = hierspark.train(df, TAXONOMY, **WORDS, node_text="none")
    assert model.predict(["orange juice"], scores=True).scores[0][TAXONOMY.index("13")] == 0


def test_names_that_a_stored_matrix_has_no_costs_for_are_noted():
    counts = Marginals.from_counts(TAXONOMY, np.isin(TAXONOMY.ids, SEEN) * 50)
    options = TrainOptions(text_col="text", learner="cost-svm", costs_from="costs")
    node_rows, (note,) = choose_node_rows(counts, options)
    assert not node_rows
    assert "texts were not used" in note
    assert choose_node_rows(counts, replace(options, node_text="none"))[1] == []


def test_names_that_mislead_are_dropped(spark, tmp_path):
    rows = offers(200)
    lines = ["format-version: 1.2", "[Term]\nid: root\nname: root"]
    for node, other in zip(SEEN, np.roll(SEEN, 2), strict=True):
        name = NAMES[other]
        synonyms = "".join(f'synonym: "{name} {k}" EXACT []\n' for k in range(10))
        lines.append(f"[Term]\nid: {node}\nname: {name}\n{synonyms}is_a: root")
    (tmp_path / "t.obo").write_text("\n\n".join(lines))
    model = hierspark.train(spark.createDataFrame(rows), Taxonomy.read(tmp_path / "t.obo"), **WORDS)
    assert (model.summary["node_texts"], model.node_rows) == (0, None)


@pytest.mark.parametrize(
    "options",
    [{"learner": "cost-svm"}, {"learner": "split"}, {"label_separator": ";"}],
    ids=["cost-svm", "split", "label sets"],
)
def test_every_kind_of_learner_can_predict_a_leaf_from_its_name(spark, options):
    rows = offers(60)
    if "label_separator" in options:
        rows.loc[0, "label"] = "11;21"
    model = hierspark.train(spark.createDataFrame(rows), TAXONOMY, **WORDS, **options, c=10)
    assert np.ravel(model.predict(["orange juice"]).prediction[0]).tolist() == ["13"]


@pytest.mark.portable
def test_without_input_the_model_comes_from_the_taxonomy_alone(cli, tmp_path):
    edges = pd.DataFrame(EDGES, columns=["child", "parent"]).assign(name=NAMES.values())
    edges.to_csv(tmp_path / "t.csv", index=False)
    said = cli("train", taxonomy=tmp_path / "t.csv", text_col="text", output=tmp_path / "m")
    assert "uncalibrated" in said.err
    assert json.loads((tmp_path / "m/run.json").read_text())["rows"]["used"] == 0
    model = hierspark.load_model(tmp_path / "m")
    assert model.predict(["drills", "coffee beans"], leaves_only=True).prediction.tolist() == [
        "22",
        "12",
    ]

    offers(5).to_csv(tmp_path / "rows.csv", index=False)
    rows = {"input": tmp_path / "rows.csv", "output": tmp_path / "costs"}
    assert "count no rows" in cli("cost-matrix", **rows, marginals=tmp_path / "m", expect=2).err


def test_rows_without_labels_are_counted_as_rejected(spark):
    df = spark.createDataFrame([("tea", None), ("drill", None)], "text string, label string")
    with pytest.warns(HiersparkWarning, match="uncalibrated"):
        model = hierspark.train(df, TAXONOMY, **WORDS)
    assert model.training.rows == {"read": 2, "used": 0, "rejected": 2}
    with pytest.raises(InputError, match="every row"):
        hierspark.train(df, Taxonomy.from_edges(EDGES), **WORDS)
