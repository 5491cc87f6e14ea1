"""What the first release stored must open, and mean the same, in every later version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from hierspark import HiersparkWarning, Taxonomy, load_costs, load_model, read_history
from hierspark.io.location import ArrowLocation
from hierspark.storage import history
from hierspark.storage.nodes import Nodes

STORED = Path(__file__).parents[1] / "fixtures/format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
ROWS = pd.DataFrame(EXPECTED["rows"])
OBJECTS = STORED.with_name("format-1-objects")
EXPECTED_OBJECTS = json.loads((OBJECTS / "expected.json").read_text())
OBJECT_ROWS = pd.DataFrame(EXPECTED_OBJECTS["rows"])


def each(kind):
    return pytest.mark.parametrize("name", [key for key in EXPECTED if key.startswith(f"{kind}/")])


def assert_holds(table, expected):
    for column, values in expected.items():
        close = pytest.approx(values, abs=1e-5) if isinstance(values[0], float) else values
        assert table[column].tolist() == close, column


def assert_predicts(model, rows, expected):
    predicted, expected = model.predict(rows, scores=True), pd.DataFrame(expected)
    for column in ("prediction", "path"):
        assert predicted[column].to_json() == expected[column].to_json()
    assert_allclose(np.stack(predicted.scores), np.stack(expected.scores), atol=1e-4)


@each("models")
def test_a_model_predicts_as_it_did(name):
    rows = np.stack(ROWS.vector) if name == "models/vectors" else ROWS
    assert_predicts(load_model(STORED / name), rows, EXPECTED[name])


@pytest.mark.parametrize("name", [key for key in EXPECTED_OBJECTS if key.startswith("models/")])
def test_a_model_with_a_scikit_learn_base_predicts_as_it_did(name):
    with pytest.warns(HiersparkWarning, match="pickle"):
        model = load_model(OBJECTS / name)
    rows = np.stack(OBJECT_ROWS.vector) if name == "models/dense" else OBJECT_ROWS
    assert_predicts(model, rows, EXPECTED_OBJECTS[name])


def test_a_saved_classifier_keeps_its_scikit_learn_base(spark):
    from hierspark.ml import HierarchicalClassifier

    with pytest.warns(HiersparkWarning, match="pickle"):
        classifier = HierarchicalClassifier.load(str(OBJECTS / "stages/classifier"))
    assert (classifier.getBase().C, classifier.getMaxFeatures()) == (3.0, 40)
    assert classifier.getTaxonomy() == Taxonomy.read(STORED / "tree.csv")


def test_a_saved_evaluator_gives_the_value_that_it_gave(spark):
    from hierspark.ml import HierarchicalEvaluator

    evaluator = HierarchicalEvaluator.load(str(OBJECTS / "stages/evaluator"))
    rows = spark.createDataFrame(OBJECT_ROWS[["id", "label", "prediction"]])
    assert evaluator.evaluate(rows) == pytest.approx(EXPECTED_OBJECTS["stages/evaluator"])


def test_an_mllib_model_keeps_its_params(spark):
    from hierspark.ml import HierarchicalClassifierModel

    model = HierarchicalClassifierModel.load(str(STORED / "models/mllib"))
    assert model.getThreshold() == 0.9
    assert model.getTaxonomy() == Taxonomy.read(STORED / "tree.csv")
    cautious = load_model(STORED / "models/mllib").predict(ROWS, threshold=0.9)
    assert model.predict(ROWS.text.tolist()).prediction.tolist() == cautious.prediction.tolist()


@each("marginals")
def test_marginals_give_the_same_weights_and_fingerprints(name):
    nodes = Nodes.read(ArrowLocation.of(STORED / name))
    assert_holds(nodes.table().to_pandas(), EXPECTED[name])
    assert nodes.given.taxonomy == Taxonomy.read(STORED / f"{Path(name).name}.csv")
    assert nodes.facts().items() <= json.loads((STORED / name / "run.json").read_text()).items()


@each("costs")
def test_a_cost_matrix_has_the_same_cells(name):
    assert_holds(load_costs(STORED / name).to_long(), EXPECTED[name])


def test_a_cost_matrix_with_a_manifest_passes_its_checksums():
    stored = STORED.with_name("format-1-manifest") / "dense"  # of the same rows and seed
    assert "manifest" in json.loads((stored / "run.json").read_text())
    assert_holds(load_costs(stored).to_long(), EXPECTED["costs/dense"])


def test_a_history_opens_and_takes_another_run(tmp_path):
    folder = shutil.copytree(STORED / "history", tmp_path / "history")
    before = read_history(folder)
    assert_holds(before.query("metric == 'calibrated_risk'"), EXPECTED["history"])

    metrics = before.query("run_id == 'tuesday'").loc[:, :"rows"]
    facts = before.iloc[0].to_dict()
    facts = {name: facts[name] for name in before.loc[:, "run_id":]} | {"run_id": "wednesday"}
    attempt = history.new_attempt(pa.Table.from_pandas(metrics, preserve_index=False), **facts)
    history.append_to_folder(ArrowLocation.of(folder), attempt)
    after = read_history(folder)
    assert after.run_id.unique().tolist() == ["monday", "tuesday", "wednesday"]
    pd.testing.assert_frame_equal(after.head(len(before)), before)
    assert_allclose(after.value[len(before) :], metrics.value)
