"""The job `migrate`, and its output in the hands of other jobs."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import hierspark
from hierspark.cli.main import run_command
from hierspark.io.location import ArrowLocation
from hierspark.labels.interior import Relabelling
from hierspark.ml import HierarchicalClassifierModel
from hierspark.storage.nodes import Nodes

STORED = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def new(tmp_path):
    """The next version, in which Hats moved, Gloves are gone and Zithers are new, with its map."""
    text = (STORED / "tree.csv").read_text().replace("011,men", "011,women")
    (tmp_path / "new.csv").write_text(text.replace("022,women,Gloves", "040,home,Zithers"))
    (tmp_path / "map.csv").write_text("old,new\n022,021\n")
    return ["--taxonomy", str(tmp_path / "new.csv"), "--label-map", str(tmp_path / "map.csv")]


def test_marginals_are_carried_and_the_job_says_how(new, tmp_path, capsys):
    source, output = STORED / "marginals/tree", tmp_path / "out"
    assert run_command(["migrate", "--marginals", str(source), *new, "--output", str(output)]) == 0
    before, after = (
        pd.read_parquet(folder / "nodes").set_index("node")["count"] for folder in (source, output)
    )
    assert after["021"] == before["021"] + before["022"]
    assert after["men"] == before["men"] - before["011"]
    assert (after["ALL"], after["040"]) == (before["ALL"], 0)
    changes = ["1 added: 040", "1 moved: 011", "1 merged: 022 -> 021"]
    assert json.loads((output / "run.json").read_text())["migration"]["changes"] == changes
    printed = capsys.readouterr().out
    assert all(text in printed for text in [*changes, "Carried exactly:", "Approximated:"])


def test_smoothing_and_added_leaves_are_kept(new):
    counts = Nodes.read(ArrowLocation.of(str(STORED / "marginals/tree"))).given
    leaves = Relabelling.to_leaves(counts.taxonomy, counts.direct_count > 0)
    table = Nodes(counts, leaves, 0.5).table().to_pandas()
    nodes = hierspark.migrate(table, hierspark.Taxonomy.read(new[1])).set_index("node")
    assert nodes.pseudo_count["040"] == 0.5
    assert nodes.added["women/*"]


def test_bad_flags_are_refused_and_the_source_is_spared(new, tmp_path, capsys):
    model = str(shutil.copytree(STORED / "models/split", tmp_path / "model"))
    assert run_command(["migrate", *new, "--output", model]) == 2
    assert run_command(["migrate", "--model", model, *new, "--output", model, "--overwrite"]) == 2
    errors = capsys.readouterr().err
    assert "exactly one of --model and --marginals" in errors
    assert "lies in --output" in errors


def test_spark_applies_a_migrated_model(spark, new, tmp_path):
    source, output = str(STORED / "models/mllib"), str(tmp_path / "out")
    assert run_command(["migrate", "--model", source, *new, "--output", output]) == 0
    df = spark.createDataFrame([("a zither",), ("011word0 011word1",)], ["text"]).coalesce(1)
    predicted = HierarchicalClassifierModel.load(output).transform(df).collect()
    assert [row.path for row in predicted] == ["Home > Zithers", "Women > Hats"]
