"""An output on a local file system survives a killed driver, a full disk and a rival run."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.corpora import shop_rows
from support.drivers import contents, driver

from hierspark import load_costs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with driver(tmp_path_factory.mktemp("first"), url="local[2]") as started:
        yield started


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    with driver(tmp_path_factory.mktemp("second"), url="local[2]") as started:
        yield started


@pytest.fixture
def job(shop, tmp_path):
    return {"taxonomy": shop.taxonomy, "estimator": "exact", "output": tmp_path / "outputs/costs"}


def paused(runner, when, events, **flags):
    events.mkdir()
    runner.start("cost-matrix", **flags, fault=(f"pause {when}", events))
    runner.wait_for(events / "paused")
    return events / "go"


def whole_output_of(output):
    """The input of the one run whose files, and no others, `output` holds."""
    record = json.loads((output / "run.json").read_text())
    (source,) = map(Path, record["options"]["input"])
    assert {name for name in contents(output) if name.endswith(".parquet")} == {*record["files"]}
    assert load_costs(output).ids.tolist() == pd.read_parquet(source).id.tolist()
    assert pd.read_parquet(output / "nodes")["count"].max() == record["rows"]["used"]
    return source


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_that_is_overtaken(first, second, shop, job, overwrite, tmp_path):
    job |= {"overwrite": overwrite}
    go = paused(first, "after a table", tmp_path / "events", **job, input=shop.train)
    second.run("cost-matrix", **job, input=shop.test, writer="spark")
    assert whole_output_of(job["output"]) == shop.test
    go.touch()
    err = first.finish(expect=0 if overwrite else 2)
    assert overwrite or "already exists" in err
    assert whole_output_of(job["output"]) == (shop.train if overwrite else shop.test)
    assert os.listdir(job["output"].parent) == ["costs"]


@pytest.mark.parametrize(("exists", "overwrite"), [(False, False), (False, True), (True, True)])
def test_two_runs_that_publish_at_once(first, second, shop, job, exists, overwrite, tmp_path):
    job |= {"overwrite": overwrite}
    if exists:
        first.run("cost-matrix", **job, input=shop.train, layout="path")
    gates = [
        paused(first, "before publishing", tmp_path / "a", **job, input=shop.train),
        paused(second, "before publishing", tmp_path / "b", **job, input=shop.test, writer="spark"),
    ]
    for gate in gates:
        gate.symlink_to(tmp_path / "go")
    (tmp_path / "go").touch()
    results = {shop.train: first.result(), shop.test: second.result()}
    winners = [source for source, (code, _) in results.items() if code == 0]
    assert whole_output_of(job["output"]) in winners, results
    assert overwrite or len(winners) == 1
    assert all(code == 0 or "error: " in err for code, err in results.values())
    assert load_costs(job["output"]).indices is None
    assert os.listdir(job["output"].parent) == ["costs"]


def test_a_driver_killed_while_overwriting(first, shop, job, tmp_path):
    first.run("cost-matrix", **job, input=shop.train)
    before, job = contents(job["output"]), job | {"input": shop.test, "overwrite": True}
    with driver(tmp_path, url="local[1]") as doomed:
        paused(doomed, "after a table", tmp_path / "events", **job)
        os.killpg(doomed.process.pid, signal.SIGKILL)
        assert doomed.process.wait() == -signal.SIGKILL
    assert any(job["output"].parent.glob("_*/**/costs/*.parquet"))
    assert contents(job["output"]) == before
    assert whole_output_of(job["output"]) == shop.train
    first.run("cost-matrix", **job)
    assert whole_output_of(job["output"]) == shop.test
    assert os.listdir(job["output"].parent) == ["costs"]  # what the killed run left is swept


def test_a_full_disk(shop, job, tmp_path):
    disk = job["output"].parent
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=256k tmpfs "$0" && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if sys.platform != "linux" or subprocess.run([*private, "true"]).returncode:
        pytest.skip("this user may not mount a small file system")
    shop_rows(40_000, seed=1).to_parquet(tmp_path / "many.parquet")
    with driver(tmp_path, [*private, sys.executable], "local[2]") as runner:
        seen = Path(f"/proc/{runner.process.pid}/root{disk}")
        runner.run("cost-matrix", **job, input=shop.train)
        before, job = contents(seen), job | {"overwrite": True}
        assert "costs/run.json" in before

        with pytest.raises(OSError, match="No space left"):
            (seen / "filler").write_bytes(bytes(2**20))
        runner.start("marginals", **shop.flags, output=job["output"], overwrite=True)
        code, err = runner.result()  # here it is the driver that cannot write
        assert code != 0
        assert "No space left on device" in err.splitlines()[-1]
        (seen / "filler").unlink()
        assert contents(seen) == before

        # These come last: Spark holds a failed task's file open, and frees its space at any time.
        for writer in ("direct", "spark"):
            large = {"input": tmp_path / "many.parquet", "keep_col": "text", "writer": writer}
            err = runner.run("cost-matrix", **job, **large, expect=1)
            assert err.splitlines()[-1].startswith("error: A disk is full")
            assert contents(seen) == before
        assert "\tat " not in runner.log
