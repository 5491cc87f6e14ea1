"""Saving a stage as JSON and Parquet, alone or inside a Pipeline or CrossValidator.

Spark's own writer takes only Params that are JSON, and cannot overwrite on Spark Connect.
"""

from __future__ import annotations

import json
import os
import pickle
import time
import warnings
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from hierspark.errors import HiersparkWarning, InputError
from hierspark.io.location import Location
from hierspark.io.record import without_secrets, write_record
from hierspark.io.staging import staged
from hierspark.io.stored_output import StoredOutput
from hierspark.ml.params import OptionParams
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime import arrow
from hierspark.taxonomy import Taxonomy

_METADATA = "metadata"  # where Spark looks for the class of a nested stage
_PICKLE = "object.pickle"


class Persistent(OptionParams, MLWritable, MLReadable):
    """A stage that saves its Params. One that holds more overrides the two ``_state`` methods."""

    _opens_jobs: ClassVar[bool] = False  # whether a job's output, which has no Params, will do

    def write(self) -> MLWriter:
        """A writer, for ``.overwrite().save(path)``."""
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        """A reader, for ``.load(path)``."""
        return _Reader(cls)

    def _write_state(self, folder: Location) -> None:
        """Write what the stage holds besides its Params."""

    def _read_state(self, folder: Location) -> None:
        """The inverse of `_write_state`."""


class _Writer(MLWriter):
    def __init__(self, stage: Persistent) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str | os.PathLike[str]) -> None:
        stage, spark = self._stage, self.sparkSession
        with staged(locate(spark, path), self.shouldOverwrite, ()) as staging:
            folder = staging.folder
            metadata = {
                "class": _class_name(type(stage)),
                "timestamp": round(time.time() * 1000),
                "sparkVersion": spark.version,
                "uid": stage.uid,
                "paramMap": {
                    param.name: _stored(value, folder / param.name)
                    for param, value in stage._paramMap.items()
                },
            }
            (folder / _METADATA / "part-00000.json").write(json.dumps(metadata).encode())
            stage._write_state(folder)
            write_record(folder, type(stage).__name__, {})


class _Reader(MLReader):
    def __init__(self, kind: type[Persistent]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str | os.PathLike[str]) -> Persistent:
        spark, stage = self.sparkSession, self._kind()
        folder = locate(spark, path)
        output = StoredOutput.find(folder)
        if stage._opens_jobs and not (output and output.paths(_METADATA)):
            stage._read_state(folder)
            return stage
        output = StoredOutput.open(folder, needs=_METADATA)
        metadata = json.loads(output.read(f"{_METADATA}/part-00000.json"))
        if metadata["class"] != _class_name(self._kind):
            raise InputError(f"{folder} holds a {metadata['class']}. Load it with that class.")
        stage._resetUid(metadata["uid"])
        for name, value in metadata["paramMap"].items():
            stage.setParams(**{name: _restored(value, output, name, spark)})
        stage._read_state(folder)
        return stage


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _stored(value: Any, folder: Location) -> Any:
    """`value` as JSON. A taxonomy, DataFrame or classifier goes to `folder`, leaving a note."""
    if isinstance(value, Taxonomy):
        child, parent = value.edges.nonzero()
        edges = {
            "child": value.ids[[0, *child]],
            "parent": pa.array([None, *value.ids[parent]], pa.string()),
            "name": value.names[[0, *child]],
        }
        folder.write_table(pa.table(edges))
        return {
            "stored": "taxonomy",
            "root_added": bool(value.root_added),
            "aliases": dict(value.aliases),
        }
    if hasattr(value, "sparkSession"):
        folder.write_table(arrow.collect(value))
        return {"stored": "table"}
    if hasattr(value, "get_params"):
        (folder / _PICKLE).write(cloudpickle.dumps(value))
        return {"stored": "pickle"}
    return without_secrets(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _restored(value: Any, output: StoredOutput, name: str, spark: SparkSession) -> Any:
    if not (isinstance(value, dict) and "stored" in value):
        return value
    if value["stored"] == "pickle":
        warnings.warn(
            f"{output.folder / name} holds a pickled scikit-learn classifier, and loading a pickle "
            "can run any code. Load it only if you trust where it came from.",
            HiersparkWarning,
            stacklevel=2,
        )
        return pickle.loads(output.read(f"{name}/{_PICKLE}"))
    table = output.read_table(name)
    if value["stored"] == "table":
        return arrow.to_frame(spark, table)
    child, parent, title = (column.combine_chunks() for column in table.columns)
    names = dict(zip(child.to_pylist(), title.to_pylist(), strict=True))
    taxonomy = Taxonomy.from_arrow(child, parent, names)
    return replace(taxonomy, root_added=value["root_added"], aliases=value.get("aliases", {}))
