"""`Model.save` and `load_model`: the folder that is written, and what a model remembers."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support.servers import ROOT

from hierspark import InputError, load_model
from hierspark.model import store
from hierspark.model.training_record import TrainingRecord
from hierspark.options.training import TrainOptions

STORED = ROOT / "tests/fixtures/format-1/models"


@pytest.fixture(scope="module")
def model():
    return load_model(STORED / "one-vs-rest")


def read_json(file):
    return json.loads(file.read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["one-vs-rest", "cost-svm", "label-sets", "vectors", "table"])
def test_it_writes_what_the_train_job_wrote(name, tmp_path):
    load_model(STORED / name).save(tmp_path / "m")
    since = {"format_version": 2, "has_node_texts": False, "reranker": None}
    since |= dict.fromkeys(("has_held_out", "has_label_costs", "has_penalties"), False)
    assert read_json(tmp_path / "m/model.json") == read_json(STORED / name / "model.json") | since
    record, original = read_json(tmp_path / "m/run.json"), read_json(STORED / name / "run.json")
    assert record.keys() == {*original, "manifest"}
    original["format_version"] = 2
    for key in original.keys() - {"finished", "options", "versions"}:
        assert record[key] == original[key], key
    assert list(record["manifest"]) == record["files"]
    for table in (STORED / name).glob("*/*.parquet"):
        copy = tmp_path / "m" / table.parent.name
        pd.testing.assert_frame_equal(pd.read_parquet(copy), pd.read_parquet(table))


def test_a_model_remembers_its_training(model, tmp_path):
    options = model.training.options
    assert (options["max_features"], options["text_col"], options["c"]) == (300, ["text"], None)
    assert model.training.rows == {"read": 250, "used": 250, "rejected": 0}
    model.save(tmp_path / "m")
    assert load_model(tmp_path / "m").training == model.training


def test_an_old_mllib_model_remembers_its_params():
    training = load_model(STORED / "mllib").training
    expected = {"c": 1, "char_ngrams": "none", "max_features": 80, "learner": "one-vs-rest"}
    assert {name: training.options[name] for name in expected} == expected
    assert training.rows == {"used": 250}


def test_secrets_are_not_kept(model, tmp_path):
    url = "s3a://user:swordfish@bucket/folder"
    options = TrainOptions(text_col="text", scratch=url, base=LogisticRegression(solver=url))
    training = TrainingRecord.of(options, model.training.rows)
    assert training.options["scratch"] == "s3a://***@bucket/folder"
    assert training.options["base"].startswith("LogisticRegression(")
    replace(model, training=training).save(tmp_path / "m")
    assert not any(b"swordfish" in data for data in contents(tmp_path).values())


def test_only_an_output_of_hierspark_is_replaced(model, tmp_path):
    model.save(tmp_path / "m")
    with pytest.raises(InputError, match="Add `overwrite`, or choose another `path`"):
        model.save(tmp_path / "m")
    with pytest.raises(InputError, match="`overwrite` must be"):
        model.save(tmp_path / "m", overwrite="no")
    load_model(STORED / "table").save(tmp_path / "m", overwrite=True)
    assert load_model(tmp_path / "m").columns == ("price", "brand")
    assert not (tmp_path / "m/vocabulary").exists()

    (tmp_path / "m/notes.txt").write_text("mine")
    before = contents(tmp_path)
    for folder, message in ((tmp_path / "m", "notes.txt"), (tmp_path, "not a finished output")):
        with pytest.raises(InputError, match=message):
            model.save(folder, overwrite=True)
    with pytest.raises(InputError, match="`path` must name a folder"):
        model.save("", overwrite=True)
    assert contents(tmp_path) == before


def test_load_model_refuses_what_is_no_path(model):
    for value in (None, "", model):
        with pytest.raises(InputError, match="`output` must name a folder"):
            load_model(value)


def test_a_failed_save_leaves_the_old_model_and_nothing_else(model, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("The disk is full.")

    model.save(tmp_path / "m")
    before = contents(tmp_path)
    monkeypatch.setattr(store, "write_record", fail)
    for name in ("m", "new"):
        with pytest.raises(OSError, match="full"):
            model.save(tmp_path / name, overwrite=True)
    assert contents(tmp_path) == before


def test_a_running_session_reaches_what_only_spark_can(spark, model, tmp_path):
    settings = spark.sparkContext._jsc.hadoopConfiguration()
    settings.set("fs.viewfs.mounttable.models.link./data", tmp_path.as_uri())
    for overwrite in (False, True):
        model.save("viewfs://models/data/m", overwrite=overwrite)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    assert load_model("viewfs://models/data/m").training == model.training
    with pytest.raises(InputError, match="Spark cannot reach"):
        load_model("nowhere://models/m")


def test_a_bare_path_is_on_the_default_file_system_unless_it_exists_here(spark, tmp_path):
    settings = spark.sparkContext._jsc.hadoopConfiguration()
    (tmp_path / "mounted").mkdir()
    settings.set(f"fs.viewfs.mounttable.bare.link.{tmp_path}", (tmp_path / "mounted").as_uri())
    spark.conf.set("fs.defaultFS", "viewfs://bare/")
    try:
        load_model(STORED / "table").save(tmp_path / "m")
        assert (tmp_path / "mounted/m/run.json").exists()
        assert load_model(tmp_path / "m").columns == ("price", "brand")
    finally:
        spark.conf.unset("fs.defaultFS")


@pytest.mark.portable
def test_the_jobs_open_a_saved_model(cli, model, shop, tmp_path):
    model.save(tmp_path / "m")
    cli("predict", model=tmp_path / "m", input=shop.test, output=tmp_path / "p")
    predictions = pd.read_parquet(tmp_path / "p/predictions").sort_values("id")
    expected = model.predict(pd.read_parquet(shop.test))
    assert predictions.prediction.tolist() == expected.prediction.tolist()
    cli(
        "evaluate",
        input=tmp_path / "p/predictions",
        marginals=tmp_path / "m",
        output=tmp_path / "e",
    )
    fingerprint = read_json(tmp_path / "e/run.json")["marginals_fingerprint"]
    assert fingerprint == model.marginals.fingerprint
