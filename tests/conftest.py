"""One SparkSession for all tests; with HIERSPARK_TEST_SPARK=connect, a Connect client."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from support import corpora
from support.servers import connect_server

from hierspark.cli.main import run_command

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    from hierspark.spark.runtime.session import local_builder

    home = tmp_path_factory.mktemp("spark")
    if os.environ.get("HIERSPARK_TEST_SPARK") != "connect":
        builder = local_builder("local[2]").config("spark.driver.memory", "2g")
        session = builder.config("spark.sql.warehouse.dir", home.as_uri()).getOrCreate()
        yield session
        session.stop()
        return

    from pyspark.errors import AnalysisException
    from pyspark.sql.connect.dataframe import DataFrame

    def refuse(*_, **__):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    with connect_server(home) as url, pytest.MonkeyPatch.context() as patch:
        for method in ("cache", "persist", "checkpoint", "localCheckpoint"):
            patch.setattr(DataFrame, method, refuse)
        session = SparkSession.builder.remote(url).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora."""
    folder = os.environ.get("HIERSPARK_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set HIERSPARK_DATA to the folder of real corpora")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A small generated corpus, as files."""
    return corpora.write_shop(tmp_path_factory.mktemp("shop"))


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(spark, capsys):
    """Run a job in this process: ``cli("train", text_col="text", overwrite=True)``."""

    def run(job, *, expect=0, **flags):
        arguments = [job]
        for name, values in flags.items():
            for value in values if isinstance(values, list) else [values]:
                arguments += ["--" + name.replace("_", "-")] + [str(value)] * (value is not True)
        capsys.readouterr()
        finished = Finished(run_command(arguments), *capsys.readouterr())
        assert finished.code == expect, finished.err
        return finished

    return run
