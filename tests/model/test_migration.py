"""A migrated model keeps its predictions, learns new leaves by name, and is stored whole."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from hierspark import InputError, Taxonomy, load_model, migrate
from hierspark.loss.penalties import Penalties
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.reference import ReferenceRows

pytestmark = pytest.mark.filterwarnings("ignore:.*pickle")

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = {
    f"{file.relative_to(FIXTURES).parts[0]}/{file.parent.name}": file.parent
    for file in sorted(FIXTURES.rglob("model.json"))
}


def opened(name):
    """Return a stored model, and rows for it."""
    expected = json.loads((FIXTURES / name.split("/")[0] / "expected.json").read_text())
    return load_model(MODELS[name]), pd.DataFrame(expected["rows"])


def edited(taxonomy, parents=None, without=(), names=None):
    """Give some nodes another parent or add them, and take others away."""
    parents, ids = parents or {}, taxonomy.ids
    edges = [(ids[c], ids[p]) for c, p in zip(*taxonomy.edges.nonzero(), strict=True)]
    edges = [edge for edge in edges if edge[0] not in {*parents, *without}]
    names = dict(zip(ids, taxonomy.names, strict=True)) | (names or {})
    return Taxonomy.from_edges([*edges, *parents.items()], names)


def next_version(taxonomy):
    return edited(taxonomy, {"011": "women", "040": "home"}, names={"040": "Zithers"})


def scores_of(model, rows):
    scores = np.stack(model.predict(rows, scores=True).scores)
    return pd.DataFrame(scores, columns=model.taxonomy.ids)


def as_sets(predictions):
    return [set(np.atleast_1d(prediction)) for prediction in predictions.prediction]


@pytest.mark.parametrize("name", MODELS)
def test_every_model_survives_a_moved_and_an_added_leaf(name, tmp_path):
    model, rows = opened(name)
    migrated = migrate(MODELS[name], next_version(model.taxonomy), output=tmp_path / "new")
    before, after = scores_of(model, rows), scores_of(migrated, rows)
    kept = ["010", "011", "020", "022", "kitchen", "030", "NA"]
    assert_allclose(after[kept], before[kept], atol=1e-6)
    child, parent = migrated.taxonomy.edges.nonzero()
    assert (after.to_numpy()[:, child] <= after.to_numpy()[:, parent]).all()
    old, new = as_sets(model.predict(rows)), as_sets(migrated.predict(rows))
    assert all(b >= a - {"men", "women", "ALL"} for a, b in zip(old, new, strict=True))

    loaded = pickle.loads(pickle.dumps(load_model(tmp_path / "new")))
    assert loaded.training == model.training
    if model.text_cols:
        rows[model.text_cols[0]] = ["a zither with strings", *rows[model.text_cols[0]][1:]]
        assert "040" in as_sets(loaded.predict(rows))[0]
    else:
        assert "reads no text" in loaded.summary["migration"]["dropped"][0]
    pd.testing.assert_frame_equal(loaded.predict(rows), migrated.predict(rows))


@pytest.mark.parametrize("name", MODELS)
def test_migrating_back_restores_the_model(name):
    model, rows = opened(name)
    restored = migrate(migrate(model, next_version(model.taxonomy)), model.taxonomy)
    assert restored.marginals.fingerprint == model.marginals.fingerprint
    assert restored.featuriser.size == model.featuriser.size
    assert as_sets(restored.predict(rows)) == as_sets(model.predict(rows))
    assert_allclose(scores_of(restored, rows), scores_of(model, rows), atol=1e-6)


def test_probabilities_follow_merges_and_removals():
    model, rows = opened("format-2/reranked")
    before = scores_of(model, rows)
    new = edited(model.taxonomy, {"shoes": "ALL"}, without=["010", "020", "022"])
    merges = {"010": "shoes", "020": "shoes"}
    after = scores_of(migrate(model, new, label_map=merges), rows)
    assert_allclose(after["shoes"], before["010"] + before["020"], atol=1e-6)
    assert_allclose(after["women"], before["women"] - before["020"], atol=1e-6)
    after = scores_of(migrate(model, new, label_map=merges | {"022": None}), rows)
    assert_allclose(after["011"], before["011"] / (1 - before["022"]), atol=1e-4)


def test_a_new_label_outlives_the_next_migration_and_is_explained():
    model, _ = opened("format-2/reranked")
    second = next_version(model.taxonomy)
    third = edited(second, {"041": "men", "050": "men"}, ["040"], {"050": "Umbrellas"})
    migrated = migrate(migrate(model, second), third, label_map={"040": "041"})
    assert migrated.predict(["old zithers", "an umbrella"]).prediction.tolist() == ["041", "050"]
    assert set(migrated.top_features("050", 2).feature) == {"umbrella", "umbrellas"}
    assert "zithers" in migrated.explain("old zithers").query("node == '041'").feature.tolist()
    assert_array_equal(migrated.top_features("011").feature, model.top_features("011").feature)


@pytest.mark.parametrize("decode", ["min-risk", "most-likely", "top-down"])
def test_a_leaf_that_was_split_keeps_the_rows_that_name_no_part(decode):
    model, rows = opened("format-2/reranked")
    migrated = migrate(model, edited(model.taxonomy, {"clutches": "021", "satchels": "021"}))
    before, after = (m.predict(rows, decode=decode) for m in (model, migrated))
    assert after.prediction.tolist() == before.prediction.tolist()
    assert migrated.predict(["a satchel"], decode=decode).prediction[0] == "satchels"


@pytest.mark.parametrize("name", ["format-1/split", "format-2/reranked", "format-2/label-sets"])
def test_a_tree_may_become_a_dag_and_a_dag_a_tree(name):
    model, rows = opened(name)
    other = "dag.csv" if model.taxonomy.is_tree else "tree.csv"
    migrated = migrate(model, Taxonomy.read(FIXTURES / "format-1" / other))
    old, new = as_sets(model.predict(rows)), as_sets(migrated.predict(rows))
    assert all(b >= a - {"home", "women", "ALL"} for a, b in zip(old, new, strict=True))


def test_penalties_costs_and_held_out_rows_are_carried(tmp_path):
    model, rows = opened("format-2/reranked")
    old = model.taxonomy
    listed = np.array([old.index("011"), old.index("022")])
    labels = np.flatnonzero(model.scorer.marginals.direct_count)
    paths = old.closure(np.arange(len(old))).toarray()
    distances = (paths[labels, None] != paths).sum(axis=2).astype(float)
    penalties = Penalties(old, listed, np.array([[3.0, 5.0], *[[np.nan] * 2] * 3]))
    rows["label"] = model.predict(rows, leaves_only=True).prediction
    scores = sparse.csr_matrix(scores_of(model, rows).to_numpy())
    held_out = ReferenceRows(scores, old.closure(rows.label.tolist()))
    curve = CorrectnessCurve(1, [0.5], {})
    model = replace(
        model, curve=curve, penalties=penalties, label_costs=distances, held_out=held_out
    )
    migrate(model, edited(next_version(old), without=["022"]), output=tmp_path / "new")
    migrated = load_model(tmp_path / "new")
    assert migrated.penalties.table().select(["node", "missed"]).to_pylist() == [
        {"node": "011", "missed": 3.0}
    ]
    assert migrated.summary["migration"]["dropped"] == ["The penalties of 022."]
    assert migrated.curve.rows == len(rows)
    truth = migrated.taxonomy.closure(rows.label.replace("022", "women").tolist())
    assert (migrated.held_out.truth != truth).nnz == 0
    assert migrated.predict(rows, correctness=0.3).expected_loss.notna().all()
    by_costs = replace(migrated, penalties=None)
    assert by_costs.predict(["zithers", "011word0 011word1"]).prediction.tolist() == ["040", "011"]


def test_an_unrelated_taxonomy_is_refused():
    with pytest.raises(InputError, match=r"none of the old labels.*`label_map`"):
        migrate(MODELS["format-1/split"], Taxonomy.from_edges([("a", None), ("b", None)]))
