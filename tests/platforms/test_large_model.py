"""A model too large for a Spark Connect message, in workers with 1 GB each."""

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from pyspark.ml.linalg import VectorUDT
from scipy import sparse
from support.corpora import marginals_of
from support.drivers import driver
from support.servers import connect_server, processes

from hierspark import Taxonomy, load_model
from hierspark.features.vectors import VectorFeaturiser
from hierspark.io.location import ArrowLocation
from hierspark.io.record import write_record
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.tree.calibration import TreeCalibrator
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.model.classifier import Model
from hierspark.model.store import write_model
from hierspark.spark.runtime.arrow import schema_of, sparse_lists

pytestmark = pytest.mark.slow

FEATURES, ROWS = 2**18, 400


def random_rows(rows, stride, seed):
    """Each row has a value at one of every `stride` features."""
    random, width = np.random.default_rng(seed), FEATURES // stride
    indices = random.integers(0, stride, (rows, width), np.int32)
    indices += np.arange(width, dtype=np.int32) * stride
    values = random.standard_normal(rows * width, np.float32)
    parts = values, indices.ravel(), np.arange(rows + 1) * width
    return sparse.csr_matrix(parts, (rows, FEATURES))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model of 27 million random weights, rows, and its answers to them without Spark."""
    folder = tmp_path_factory.mktemp("large")
    edges = [(f"{top}", None) for top in range(20)]
    edges += [(f"{top}.{leaf}", f"{top}") for top in range(20) for leaf in range(20)]
    taxonomy = Taxonomy.from_edges(edges)
    marginals = marginals_of(taxonomy, np.flatnonzero(taxonomy.is_leaf))
    branches = Branches.of(marginals)
    weights, bias = random_rows(len(branches), 4, seed=0), np.zeros(len(branches), np.float32)
    scorer = TreeScorer(
        marginals, LinearClassifiers(branches.offsets, weights, bias), TreeCalibrator.at(1)
    )
    model = Model(("features",), VectorFeaturiser(FEATURES), scorer, {"learner": "one-vs-rest"})
    write_model(model, ArrowLocation.of(folder / "model"))
    write_record(ArrowLocation.of(folder / "model"), "train", {})

    rows = random_rows(ROWS, 2048, seed=1)
    load_model(folder / "model").predict(rows).to_parquet(folder / "expected.parquet")
    values, indices = sparse_lists(rows.astype(np.float64))
    parts = np.zeros(ROWS, np.int8), np.full(ROWS, FEATURES, np.int32), indices, values
    vectors = pa.StructArray.from_arrays(parts, ["type", "size", "indices", "values"])
    schema = schema_of(features=VectorUDT()).add("id", "long").json()
    table = pa.table({"features": vectors, "id": np.arange(ROWS)})
    metadata = {"org.apache.spark.sql.parquet.row.metadata": schema}
    pq.write_table(table.replace_schema_metadata(metadata), folder / "rows.parquet")
    return folder


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize("platform", ["connect", "classic"])
def test_a_model_over_200_mb_predicts_in_workers_under_1_gb(folder, platform, tmp_path):
    assert sum(file.stat().st_size for file in (folder / "model/weights").iterdir()) > 200e6
    expected = pd.read_parquet(folder / "expected.parquet")
    assert expected.prediction.nunique() > 50
    flags = {"model": folder / "model", "input": folder / "rows.parquet", "overwrite": True}
    with ExitStack() as stack:
        url = stack.enter_context(connect_server(tmp_path)) if platform == "connect" else "local[1]"
        client = stack.enter_context(driver(tmp_path, url=url))
        for _ in range(2):  # a worker that is used again must first let go of the last model
            client.run("predict", **flags, output=tmp_path / "out")
            found = pd.read_parquet(tmp_path / "out/predictions").sort_values("id")
            assert found.prediction.tolist() == expected.prediction.tolist()
            assert_allclose(found.confidence, expected.confidence, atol=1e-6)
        peak = max(map(peak_bytes, processes("pyspark.daemon", tmp_path)))
    print(f"The largest worker on {platform} peaked at {peak / 1e6:.0f} MB")
    assert 200e6 < peak < 1e9
