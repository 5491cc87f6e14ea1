"""Bad input exits 2 with the cause, and leaves the disk as it was."""

import json
import subprocess
import sys

import pandas as pd
import pytest


@pytest.fixture
def refused(cli, shop, tmp_path):
    def check(message, job="cost-matrix", rows=None, **flags):
        if rows is not None:
            pd.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
            flags["input"] = tmp_path / "rows.parquet"
        before = sorted(tmp_path.rglob("*"))
        finished = cli(job, expect=2, **(shop.flags | {"output": tmp_path / "out"} | flags))
        assert message in finished.err
        assert "Traceback" not in finished.err
        assert sorted(tmp_path.rglob("*")) == before

    return check


@pytest.mark.portable
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            {"id": [1, 2], "label": ["010", "kitchn"]},
            "'kitchn' in 1 row(s): not in the taxonomy; nearest: 'kitchen'",
        ),
        ({"id": [1, 2], "label": ["010", None]}, "null in 1 row(s)"),
        ({"id": [1, 2], "label": ["010", "Shoes"]}, "'Men > Shoes', 'Women > Shoes'"),
        ({"id": [7, 7], "label": ["010", "011"]}, "duplicate ids: '7' in 2 row(s)"),
        ({"id": [1, None], "label": ["010", "011"]}, "ids: null in 1 row(s)"),
        ({"id": [1], "labels": ["010"]}, "no column 'label'"),
        ({"id": [1], "top": ["Men"]}, "set --level-cols"),
        ({"label": ["010"]}, "Set --id-col"),
    ],
)
def test_bad_rows(refused, rows, message):
    refused(message, rows=rows)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"where": "id < 0"}, "no rows"),
        ({"where": "colour = 1"}, "--where"),
        ({"input": "nowhere.parquet"}, "Cannot read nowhere.parquet"),
        ({"input": "table:nowhere"}, "Cannot read table:nowhere"),
        ({"taxonomy": "nowhere.csv"}, "nowhere.csv"),
        ({"marginals": "nowhere"}, "does not exist"),
        ({"permutations": 0}, "at least 1"),
        ({"permutation": 2}, "unrecognized arguments"),
        ({"layout": "wide"}, "one of dense, path, label"),
        ({"estimator": "scan", "smoothing": 1}, "--smoothing uses the closed form"),
        ({"keep_col": "label"}, "--keep-col 'label'"),
    ],
)
def test_bad_flags(refused, flags, message):
    refused(message, **flags)


def test_a_cycle(refused, tmp_path):
    (tmp_path / "cycle.csv").write_text("child,parent\na,b\nb,a\n")
    refused("'a' -> 'b' -> 'a'", taxonomy=tmp_path / "cycle.csv")


def test_an_unknown_config_key(refused, tmp_path):
    (tmp_path / "job.yaml").write_text("permutation: 3\n")
    refused("Did you mean 'permutations'?", config=tmp_path / "job.yaml")


def test_an_existing_output_is_replaced_only_on_request_and_only_by_a_success(
    cli, refused, shop, tmp_path
):
    cli("marginals", **shop.flags, output=tmp_path / "out")
    refused("Add --overwrite")
    refused("no column", overwrite=True, label_col="missing")
    refused("lies in --output", overwrite=True, marginals=tmp_path / "out")
    cli("cost-matrix", **shop.flags, output=tmp_path / "out", overwrite=True)
    assert json.loads((tmp_path / "out/run.json").read_text())["job"] == "cost-matrix"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]

    refused("lies in --output", overwrite=True, input=tmp_path / "o[u]t/nodes")
    (tmp_path / "out/nodes/_notes.txt").write_text("mine")
    refused("'nodes/_notes.txt', which its job did not write", overwrite=True)
    (tmp_path / "out/run.json").unlink()
    refused("not a finished output", overwrite=True)
    refused("has no run.json", marginals=tmp_path / "out", output=tmp_path / "other")


def test_outputs_of_another_taxonomy_or_a_later_format(cli, refused, shop, tmp_path):
    (tmp_path / "more.csv").write_text(shop.taxonomy.read_text() + "toys,,Toys\n")
    cli("marginals", taxonomy=tmp_path / "more.csv", input=shop.train, output=tmp_path / "m")
    refused("only in the stored one: 'toys'", marginals=tmp_path / "m")
    record = json.loads((tmp_path / "m/run.json").read_text())
    (tmp_path / "m/run.json").write_text(json.dumps(record | {"format_version": 99}))
    refused("Upgrade hierspark", marginals=tmp_path / "m")


def test_costs_that_training_cannot_use(cli, refused, shop, tmp_path):
    train = {"job": "train", "text_col": "text", "costs_from": tmp_path / "costs"}
    cli("cost-matrix", **shop.flags, output=tmp_path / "costs", cost_kind="figure2")
    refused("always answers the root", **train)
    cli("cost-matrix", **shop.flags, output=tmp_path / "costs", overwrite=True, where="id > 2")
    refused("no costs for 3 training row(s)", **train)
    refused(
        "other labels", rows={"id": [3, 4], "label": ["022", "022"], "text": ["a", "b"]}, **train
    )


@pytest.mark.portable
def test_a_bad_vector_deep_in_the_table(refused):
    rows = {"label": ["010", "011"] * 200, "x": [[1.0, 2.0]] * 399 + [[1.0]]}
    refused("a vector of size 1, where 2 is expected", job="train", rows=rows, features_col="x")


@pytest.mark.portable
def test_skipped_rows_are_kept_with_their_reason(cli, shop, tmp_path):
    rows = {"id": [1, 2, 3, 4], "label": ["010", None, "?", " men "], "text": list("abcd")}
    pd.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
    flags = {"input": tmp_path / "rows.parquet", "output": tmp_path / "out", "on_invalid": "skip"}
    assert "' men '" in cli("cost-matrix", taxonomy=shop.taxonomy, **flags).err
    rejected = pd.read_parquet(tmp_path / "out/rejected").sort_values("id")
    assert rejected.text.tolist() == ["b", "c"]
    assert rejected.reason.tolist() == [
        "the label is null or empty",
        "the label is not in the taxonomy",
    ]
    assert json.loads((tmp_path / "out/run.json").read_text())["rows"] == {
        "read": 4,
        "used": 2,
        "rejected": 2,
    }


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hierspark", "run", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--test-fraction" in finished.stdout
    assert not any(name in finished.stderr for name in ("pyspark", "numba", "numpy"))


@pytest.mark.portable
def test_output_tables_replace_neither_an_input_nor_someone_elses_table(
    cli, refused, spark, shop, tmp_path
):
    spark.range(3).write.saveAsTable("theirs_nodes")
    refused("was not written by hierspark", job="marginals", output_tables="theirs", overwrite=True)
    for _ in range(2):
        cli(
            "cost-matrix",
            **shop.flags,
            output=tmp_path / "first",
            output_tables="ours",
            overwrite=True,
        )
    refused("also an input", input="table:default.ours_costs", output_tables="ours", overwrite=True)
    assert (spark.table("theirs_nodes").count(), spark.table("ours_costs").count()) == (3, 600)


def test_text_files_are_never_misread_silently(cli, refused, shop, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.csv").write_text("id,label,old\n007,010,011\n")
    (tmp_path / "parts/b.csv").write_text("id,other,label\nr0,011,010\n")
    refused("different headers", input=tmp_path / "parts")
    refused("--where fails on some row", input=tmp_path / "parts/b.csv", where="id > 5")

    inputs = [tmp_path / "parts/a.csv", tmp_path / "parts/b.csv", shop.test]
    said = cli(
        "cost-matrix", taxonomy=shop.taxonomy.as_uri(), input=inputs, output=tmp_path / "out"
    ).err
    assert "'old'" in said
    assert {"007", "r0", "1000"} <= set(pd.read_parquet(tmp_path / "out/costs").id)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"gate": "acuracy>=0.5"}, "names no metric"),
        ({"learner": "cost-svm", "layout": "path"}, "--layout label or dense"),
        ({"slice_col": "colour"}, "no column 'colour'"),
    ],
)
def test_run_refuses_before_its_first_step(cli, shop, tmp_path, flags, message):
    given = shop.flags | {"text_col": "text", "test_input": shop.test, "output": tmp_path / "out"}
    said = cli("run", **given, **flags, expect=2).err
    assert message in said
    assert "[1/5]" not in said
