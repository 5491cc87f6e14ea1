"""The main job on separate executor processes."""

import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal
from support.servers import ROOT, environment, python_without, submit_command

from hierspark import load_costs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """A Python with the usual libraries of a cluster, but neither hierspark nor numba."""
    return python_without(tmp_path_factory.mktemp("bare"), "hierspark", "numba", "llvmlite")


def submit(job, flags, folder, python):
    subprocess.run([ROOT / "scripts/package", folder / "hierspark.zip"], check=True)
    command = [*submit_command("local-cluster[2,1,2048]"), "--py-files", folder / "hierspark.zip"]
    command += [ROOT / f"jobs/{job}.py", *(f"--{name}={value}" for name, value in flags.items())]
    env = environment(PYSPARK_PYTHON=python, PYSPARK_DRIVER_PYTHON=sys.executable)
    return subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=400)


@pytest.mark.parametrize(("bare", "writer"), [(False, "direct"), (True, "spark")])
def test_cost_matrix_on_naics(cli, data, bare_python, tmp_path, bare, writer):
    flags = {"taxonomy": data / "naics2022/taxonomy.csv", "input": data / "naics2022/train.parquet"}
    cli("cost-matrix", **flags, output=tmp_path / "local")
    flags |= {"output": tmp_path / "cluster", "writer": writer}
    finished = submit("cost_matrix", flags, tmp_path, bare_python if bare else sys.executable)
    assert finished.returncode == 0, finished.stdout + finished.stderr[-3000:]
    assert_array_equal(load_costs(tmp_path / "cluster").costs, load_costs(tmp_path / "local").costs)


def test_training_without_numba_says_so(shop, bare_python, tmp_path):
    finished = submit(
        "train", shop.flags | {"text-col": "text", "output": "m"}, tmp_path, bare_python
    )
    assert finished.returncode == 1
    assert "error: Training and prediction need numba" in finished.stdout
