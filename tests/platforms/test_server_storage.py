"""Spark Connect, with storage that the server reaches and the client does not."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support.servers import ROOT, connect_server, environment

pytestmark = pytest.mark.slow

# The client is told that it cannot see the folder "theirs".
CLIENT = """
import sys
from hierspark.cli.main import main
from hierspark.io.location import ArrowLocation

reach = ArrowLocation.of
def blind(source):
    if "theirs" in str(source):
        raise OSError("no access")
    return reach(source)
ArrowLocation.of = blind
main(sys.argv[1:])
"""


def test_jobs_read_and_write_where_only_the_server_can(shop, tmp_path):
    theirs, mounted = tmp_path / "theirs", tmp_path / "mounted"
    (mounted / "rows").mkdir(parents=True)
    theirs.mkdir()
    shutil.copy(shop.train, theirs / "train.parquet")
    pd.read_parquet(shop.test).to_csv(mounted / "rows/test.csv", index=False)
    mount = {"spark.hadoop.fs.viewfs.mounttable.tests.link./data": mounted.as_uri()}

    with connect_server(tmp_path, mount) as url:

        def job(*arguments):
            command = [sys.executable, "-c", CLIENT, *map(str, arguments), "--remote", url]
            env = environment(PYTHONPATH=ROOT)
            return subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)

        rows = "--taxonomy", shop.taxonomy, "--input", theirs / "train.parquet"
        trained = job("train", *rows, "--text-col", "text", "--c", 1, "--output", theirs / "model")
        assert trained.returncode == 0, trained.stderr
        shutil.copytree(theirs / "model", mounted / "model")
        given = "--model", "viewfs://tests/data/model", "--input", "viewfs://tests/data/rows"
        predicted = job("predict", *given, "--output", theirs / "predicted")
        assert predicted.returncode == 0, predicted.stderr
        refused = job("marginals", *rows, "--output", "viewfs://tests/data/out")
    answers = pd.read_parquet(theirs / "predicted/predictions")
    assert (answers.prediction == answers.label).mean() > 0.8
    assert refused.returncode == 2
    assert "Choose a volume" in refused.stderr
