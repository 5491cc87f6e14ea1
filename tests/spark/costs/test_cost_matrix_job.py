import json
import runpy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.servers import ROOT

from hierspark import load_costs
from hierspark.spark.runtime.arrow import collect


@pytest.mark.portable
@pytest.mark.parametrize("layout", ["dense", "path"])
def test_both_writers_give_the_same_table_to_every_reader(cli, spark, shop, tmp_path, layout):
    for writer in ("direct", "spark"):
        flags = {"layout": layout, "writer": writer, "keep_col": "text"}
        finished = cli("cost-matrix", **shop.flags, output=tmp_path / writer, **flags)
        assert "Expect" in finished.err
        assert len(pd.read_parquet(tmp_path / writer / "costs")) == 600
    direct, by_spark = (
        spark.read.parquet(str(tmp_path / w / "costs")) for w in ("direct", "spark")
    )
    assert direct.schema == by_spark.schema
    assert direct.exceptAll(by_spark).isEmpty()
    assert_array_equal(load_costs(tmp_path / "direct").costs, load_costs(tmp_path / "spark").costs)


@pytest.mark.portable
def test_spark_reads_a_wide_matrix_of_several_row_groups_in_splits(cli, spark, tmp_path):
    (tmp_path / "wide.csv").write_text("child,parent\n" + "".join(f"{n},r\n" for n in range(4000)))
    vectors = list(np.random.default_rng(0).random((1200, 32), np.float32))
    rows = pd.DataFrame({"id": range(1200), "label": np.arange(1200) % 900, "vector": vectors})
    rows.to_parquet(tmp_path / "rows.parquet")
    flags = {"taxonomy": tmp_path / "wide.csv", "input": tmp_path / "rows.parquet"}
    cli("cost-matrix", **flags, keep_col="vector", writer="direct", output=tmp_path / "out")

    spark.conf.set("spark.sql.files.maxPartitionBytes", "1m")
    try:
        read = collect(spark.read.parquet(str(tmp_path / "out/costs"))).sort_by("id")
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert_array_equal(np.stack(read["costs"].to_numpy()), load_costs(tmp_path / "out").costs)
    assert_array_equal(np.stack(read["vector"].to_numpy()), vectors)


def test_load_costs_and_the_record(cli, shop, tmp_path):
    for layout in ("dense", "path"):
        cli("cost-matrix", **shop.flags, output=tmp_path / layout, layout=layout)
    dense, path = load_costs(tmp_path / "dense"), load_costs(tmp_path / "path")
    assert dense.ids.tolist() == list(range(600))
    assert dense.costs.shape == (600, 12)
    assert_array_equal(dense.nodes[dense.label_index], pd.read_parquet(shop.train).label)
    assert not dense.costs[np.arange(600), dense.label_index].any()
    cells = path.to_long()
    assert len(cells.merge(dense.to_long())) == len(cells) == (path.indices >= 0).sum()

    record = json.loads((tmp_path / "dense/run.json").read_text())
    assert record["rows"] == {"read": 600, "used": 600, "rejected": 0}
    assert (record["format_version"], record["estimator"]) == (2, "scan")
    assert all((tmp_path / "dense" / file).is_file() for file in record["files"])


def test_stored_marginals_bring_their_smoothing(cli, shop, tmp_path):
    cli("marginals", **shop.flags, output=tmp_path / "m", smoothing=0.5)
    cli(
        "cost-matrix",
        taxonomy=shop.taxonomy,
        input=shop.test,
        marginals=tmp_path / "m",
        output=tmp_path / "c",
    )
    costs, nodes = load_costs(tmp_path / "c"), pd.read_parquet(tmp_path / "m/nodes")
    assert costs.costs[:, 0] == pytest.approx(nodes.information.to_numpy()[costs.label_index])
    assert nodes.p.min() > 0


def test_the_vowpal_wabbit_recipe_learns_from_the_costs(cli, shop, tmp_path):
    pytest.importorskip("vowpalwabbit")
    cli("cost-matrix", **shop.flags, output=tmp_path / "costs")
    recipe = runpy.run_path(str(ROOT / "examples/vowpal_wabbit.py"))
    train, test = pd.read_parquet(shop.train), pd.read_parquet(shop.test)
    classify = recipe["train"](
        load_costs(tmp_path / "costs"), train.set_index("id").text + " a:b |c"
    )
    assert (test.text.map(classify) == test.label).mean() > 0.75
