"""The stored model: JSON and Parquet, with no pickle."""

import json
from dataclasses import asdict

from hierspark.core.branches import Branches
from hierspark.errors import InputError
from hierspark.model.classifier import Featuriser, Model
from hierspark.model.descent import BranchWeights
from hierspark.model.text import Analyzer, TextFeaturiser
from hierspark.model.vectors import VectorFeaturiser
from hierspark.storage.location import Location
from hierspark.storage.nodes import NODES, Nodes
from hierspark.storage.record import FORMAT_VERSION, read_record

_DESCRIPTION, _WEIGHTS, _VOCABULARY = "model.json", "weights", "vocabulary"


def write_model(model: Model, folder: Location) -> None:
    """Write all of a model's folder but its ``run.json``."""
    features = {"columns": model.columns, "kind": "vector", "size": model.featuriser.size}
    if isinstance(model.featuriser, TextFeaturiser):
        features |= {"kind": "text", "analyzer": asdict(model.featuriser.analyzer)}
        (folder / _VOCABULARY).write_table(model.featuriser.vocabulary)
    (folder / NODES).write_table(Nodes.plain(model.marginals).table())
    (folder / _WEIGHTS).write_table(model.scorer.table())
    description = {"format_version": FORMAT_VERSION, "features": features, "summary": model.summary}
    (folder / _DESCRIPTION).write(json.dumps(description, indent=2).encode())


def read_model(folder: Location) -> Model:
    """The model that `train` wrote to `folder`."""
    read_record(folder, needs=_WEIGHTS)
    marginals = Nodes.read(folder).given
    try:
        description = json.loads((folder / _DESCRIPTION).read())
        features = description["features"]
        featuriser: Featuriser = VectorFeaturiser(features["size"])
        if features["kind"] == "text":
            vocabulary = (folder / _VOCABULARY).read_table()
            featuriser = TextFeaturiser(vocabulary, Analyzer(**features["analyzer"]))
        weights = (folder / _WEIGHTS).read_table()
        scorer = BranchWeights.from_table(weights, Branches.of(marginals), featuriser.size)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The model in {folder} is damaged ({error}). Train it again.") from None
    return Model(marginals, tuple(features["columns"]), featuriser, scorer, description["summary"])
