"""The main job, submitted to three hosts on default flags."""

import pytest
from numpy.testing import assert_array_equal
from support.servers import ROOT, environment, run

from hierspark import load_costs


def submit(hosts, flags, conf=None):
    command = [*hosts.submit_command(conf), ROOT / "jobs/cost_matrix.py"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    run(command, env=environment(), cwd=hosts.shared, timeout=400)


def assert_local_costs(output, cli, shop, folder):
    cli("cost-matrix", **shop.flags, output=folder / "local")
    assert_array_equal(load_costs(output).costs, load_costs(folder / "local").costs)


def test_cost_matrix_to_the_shared_folder(hosts, cli, shop, tmp_path):
    submit(hosts, shop.flags | {"output": hosts.shared / "costs"})
    assert_local_costs(hosts.shared / "costs", cli, shop, tmp_path)


@pytest.mark.slow
def test_cost_matrix_to_s3_with_keys_that_only_spark_has(hosts, s3, cli, shop, tmp_path):
    s3.upload(shop.train, "train.parquet")
    flags = shop.flags | {"input": s3.url("train.parquet"), "output": s3.url("costs")}
    submit(hosts, flags, s3.spark_conf)
    assert_local_costs(s3.download("costs", tmp_path / "s3"), cli, shop, tmp_path)
