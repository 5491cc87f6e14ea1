"""Sending a sentence encoder to the executors, and embedding the training rows once.

The embeddings are cached as one more column, `EMBEDDING`, whose metadata names the encoder.
Training and prediction read that column where they find it, and do not run the encoder again.
"""

import atexit
import json
import math
import os
import shutil
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.features.embedding import EmbeddingFeaturiser
from hierspark.features.encoder import MAX_CHARACTERS, Encoder, encoder_files
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.cluster import Cluster, context

EMBEDDING = "_hierspark_embedding"
_ENCODER = "hierspark_encoder"  # the key in that column's metadata

# A task is some seconds of work, so that all cores are busy and the progress bar moves.
_ROWS_PER_TASK = 2_000
_MAX_TASKS = 20_000

# For each SparkContext or Connect session, the archives that it has, by the encoder's digest.
_archives: WeakKeyDictionary[Any, dict[str, str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _ShippedEncoder(Encoder):
    """An encoder as a task sees it. `source` is an archive that Spark has unpacked, or a folder."""

    source: str

    @property
    def folder(self) -> Path:  # type: ignore[override]
        from pyspark import SparkFiles

        return Path(self.source if os.path.isabs(self.source) else SparkFiles.get(self.source))

    def _model(self) -> Any:
        from pyspark import TaskContext

        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        model = super()._model()
        if task := TaskContext.get():
            import torch

            torch.set_num_threads(max(int(task.cpus()), 1))
        return model


def ship(cluster: Cluster, encoder: Encoder) -> Encoder:
    """Return the encoder for use in tasks, which then need no network and no shared disk.

    Its files travel as a Spark archive, once in a session, and each executor unpacks one copy.
    """
    if cluster.is_local:
        return _ShippedEncoder(*astuple(encoder), source=str(encoder.folder))  # type: ignore[misc]
    archives = _archives.setdefault(context(cluster.spark) or cluster.spark, {})
    if encoder.digest not in archives:
        archives[encoder.digest] = _add_archive(cluster, encoder.folder)
    return _ShippedEncoder(*astuple(encoder), source=archives[encoder.digest])  # type: ignore[misc]


def with_embeddings(
    cluster: Cluster, df: DataFrame, texts: Sequence[Column], n_rows: int, name: str
) -> DataFrame:
    """Add the column `EMBEDDING`, unless it is there, and cache the rows until `cluster` closes.

    Parameters
    ----------
    cluster : Cluster
        Runs the encoder.
    df : DataFrame
        The rows.
    texts : sequence of Column
        Their text columns, as strings.
    n_rows : int
        The number of rows.
    name : str
        The encoder's hub id or folder.
    """
    if EMBEDDING in df.columns:
        return df
    encoder = Encoder.fetch(name)
    shipped = ship(cluster, encoder)

    def embed(*columns: pd.Series) -> pd.Series:
        strings = [pa.array(column, pa.string(), from_pandas=True) for column in columns]
        return pd.Series(list(shipped.encode(strings)), dtype=object)

    function = F.pandas_udf(embed, T.ArrayType(T.FloatType()))  # type: ignore[call-overload]
    embedding = function(*(F.substring(text, 1, MAX_CHARACTERS) for text in texts))
    embedding = embedding.alias(EMBEDDING, metadata={_ENCODER: json.dumps(asdict(encoder))})
    n_tasks = min(max(cluster.cores, math.ceil(n_rows / _ROWS_PER_TASK)), _MAX_TASKS)
    with cluster.stage("Embedding the text"):
        embedded = cluster.persist(df.repartition(n_tasks).select("*", embedding))
        arrow.collect(embedded.agg(F.count(F.lit(1))))  # fills the cache
    return embedded


def fit_embedding(embedded: DataFrame) -> EmbeddingFeaturiser:
    """Centre on the mean of the column `EMBEDDING`, over the rows that have text."""
    encoder = Encoder(**json.loads(embedded.schema[EMBEDDING].metadata[_ENCODER]))
    with_text = embedded.where(F.exists(EMBEDDING, lambda entry: entry != 0))
    means = arrow.collect(with_text.select(F.posexplode(EMBEDDING)).groupBy("pos").avg("col"))
    centre = np.zeros(encoder.size, np.float32)
    centre[means.column(0).to_numpy()] = means.column(1).to_numpy()
    return EmbeddingFeaturiser(encoder, centre)


def _add_archive(cluster: Cluster, folder: Path) -> str:
    """Zip an encoder's files, give them to Spark, and return the name by which tasks find them."""
    home = tempfile.mkdtemp(prefix="hierspark-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)  # an executor may join late
    path = Path(home, f"hierspark-encoder-{uuid.uuid4().hex}.zip")
    with cluster.stage("Sending the encoder"):
        with ZipFile(path, "w", strict_timestamps=False) as archive:
            for name in encoder_files(folder):
                archive.write(folder / name, name)
        if classic := context(cluster.spark):
            classic.addArchive(path.as_uri())
            return path.name
        try:
            cluster.spark.addArtifacts(str(path), archive=True)
        except Exception as error:  # gRPC's own, or the platform's
            raise InputError(
                f"This Spark Connect server did not take the files of --embed ({error}). Use "
                "classic Spark, or compute embeddings yourself and give them as --features-col."
            ) from error
        finally:
            path.unlink()  # the server has its own copy
    return path.name
