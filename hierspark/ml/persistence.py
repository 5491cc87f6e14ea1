"""Saving a stage as JSON and Parquet, alone or inside a Pipeline or CrossValidator.

Spark's own writer takes only Params that are JSON, and cannot overwrite on Spark Connect. This
one writes Spark's metadata file, so that a Pipeline finds the stage's class, in a folder that is
published whole, like a job's output. A Param that is not JSON goes to a subfolder of its name, and
the metadata holds `{"stored": "taxonomy" | "table" | "pickle"}` in its place.
"""

from __future__ import annotations

import json
import os
import pickle
import time
import warnings
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.ml.param import Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from hierspark.errors import HiersparkWarning, InputError
from hierspark.io.location import Location
from hierspark.io.record import without_secrets, write_record
from hierspark.io.staging import staged
from hierspark.io.stored_output import StoredOutput
from hierspark.model.training_record import MLLIB_METADATA, MLLIB_METADATA_FILE
from hierspark.options.naming import mllib_names
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime import arrow
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.readers.reading import from_pandas

_PICKLE = "object.pickle"


class Persistent(Params, MLWritable, MLReadable):
    """A stage that saves its Params. One that holds more overrides the three private methods."""

    def write(self) -> MLWriter:
        """Return a writer, as for `stage.write().overwrite().save(path)`."""
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        """Return a reader, whose `load(path)` gives a stage of this class."""
        return _Reader(cls)

    def _write_state(self, folder: Location) -> dict[str, Any]:
        """Write what the stage holds besides its Params, and return entries for `run.json`."""
        return {}

    def _read_state(self, output: StoredOutput) -> None:
        """Read what `_write_state` wrote."""

    def _read_job_output(self, folder: Location) -> bool:
        """Fill the stage from a folder that has no Params, or return False if it cannot be."""
        return False


class _Writer(MLWriter):
    def __init__(self, stage: Persistent) -> None:
        super().__init__()
        self._stage = stage

    @mllib_names(output="path", overwrite="write().overwrite()")
    def save(self, path: str | os.PathLike[str]) -> None:
        stage, spark = self._stage, self.sparkSession
        with staged(locate(spark, path), self.shouldOverwrite) as staging:
            folder = staging.folder
            metadata = {
                "class": _class_name(type(stage)),
                "timestamp": round(time.time() * 1000),
                "sparkVersion": spark.version,
                "uid": stage.uid,
                "paramMap": {
                    param.name: _write_param(value, folder / param.name)
                    for param, value in stage._paramMap.items()
                },
            }
            (folder / MLLIB_METADATA_FILE).write(json.dumps(metadata).encode())
            write_record(folder, type(stage).__name__, stage._write_state(folder))


class _Reader(MLReader):
    def __init__(self, stage_class: type[Persistent]) -> None:
        super().__init__()
        self._stage_class = stage_class

    @mllib_names()
    def load(self, path: str | os.PathLike[str]) -> Persistent:
        spark, stage = self.sparkSession, self._stage_class()
        folder = locate(spark, path)
        try:
            output = StoredOutput.open(folder, needs=MLLIB_METADATA)
        except InputError:
            if stage._read_job_output(folder):
                return stage
            raise
        metadata = json.loads(output.read(MLLIB_METADATA_FILE))
        if metadata["class"] != _class_name(self._stage_class):
            raise InputError(f"{folder} holds a {metadata['class']}. Load it with that class.")
        stage._resetUid(metadata["uid"])
        for name, value in metadata["paramMap"].items():
            if not stage.hasParam(name):
                raise InputError(f"{folder} has the unknown Param {name!r}. Upgrade hierspark.")
            stage._set(**{name: _read_param(value, output, name, spark)})
        stage._read_state(output)
        return stage


def _class_name(stage_class: type) -> str:
    return f"{stage_class.__module__}.{stage_class.__name__}"


def _write_param(value: Any, folder: Location) -> Any:
    """Return a Param's JSON value. A taxonomy, DataFrame or classifier goes to `folder`."""
    if isinstance(value, Taxonomy):
        children, parents = value.edges.nonzero()
        edges = {  # the first row is the root
            "child": value.ids[[0, *children]],
            "parent": pa.array([None, *value.ids[parents]], pa.string()),
            "name": value.names[[0, *children]],
        }
        folder.write_table(pa.table(edges))
        return {
            "stored": "taxonomy",
            "root_added": bool(value.root_added),
            "aliases": dict(value.aliases),
            **({"unusable_ids": dict(value.unusable_ids)} if value.unusable_ids else {}),
        }
    if isinstance(value, pd.DataFrame):
        folder.write_table(from_pandas(value))
        return {"stored": "table"}
    if hasattr(value, "sparkSession"):
        folder.write_table(arrow.collect(value))
        return {"stored": "table"}
    if hasattr(value, "get_params"):
        (folder / _PICKLE).write(cloudpickle.dumps(value))
        return {"stored": "pickle"}
    return without_secrets(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _read_param(value: Any, output: StoredOutput, name: str, spark: SparkSession) -> Any:
    """Restore the Param `name` from the JSON value that `_write_param` returned."""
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
    children, parents = table["child"].combine_chunks(), table["parent"].combine_chunks()
    names = dict(zip(children.to_pylist(), table["name"].to_pylist(), strict=True))
    taxonomy = Taxonomy.from_arrow(children, parents, names)
    return replace(
        taxonomy,
        root_added=value["root_added"],
        aliases=value.get("aliases", {}),
        unusable_ids=value.get("unusable_ids", {}),
    )
