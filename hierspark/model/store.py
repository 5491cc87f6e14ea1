"""The stored model: JSON and Parquet. Only a scikit-learn base is pickled."""

import json
import os
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from hierspark.errors import InputError
from hierspark.features.table import TableColumn, TableFeaturiser
from hierspark.features.text import Analyzer, TextFeaturiser
from hierspark.features.vectors import VectorFeaturiser
from hierspark.io.location import ArrowLocation, Location
from hierspark.io.record import FORMAT_VERSION
from hierspark.io.stored_output import StoredOutput
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import Scorer
from hierspark.learners.cost_svm.scorer import CostSvmScorer
from hierspark.learners.multilabel.scorer import MultilabelScorer
from hierspark.learners.split.scorer import SplitScorer
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.model.classifier import Featuriser, Model
from hierspark.model.correctness import CorrectnessCurve
from hierspark.storage.nodes import NODES, Nodes

_DESCRIPTION, _WEIGHTS, _VOCABULARY, _SCALING = "model.json", "weights", "vocabulary", "scaling"
_SCORERS: tuple[type[Scorer], ...] = (
    MultilabelScorer,
    TreeScorer,
    CostSvmScorer,
    SplitScorer,
)


def write_model(model: Model, folder: Location) -> None:
    """Write all of a model's folder but its ``run.json``."""
    settings, weights = model.scorer.stored()
    (folder / NODES).write_table(Nodes.plain(model.marginals).table())
    (folder / _WEIGHTS).write_table(weights)
    description = {
        "format_version": FORMAT_VERSION,
        "columns": model.columns,
        "features": _write_featuriser(model.featuriser, folder),
        "scorer": {"kind": model.scorer.kind, "settings": settings},
        "predicts_sets": model.predicts_sets,
        "summary": model.summary,
        "correctness": asdict(model.curve) if model.curve else None,
    }
    (folder / _DESCRIPTION).write(json.dumps(description, indent=2).encode())


def load_model(output: str | os.PathLike[str]) -> Model:
    """The ``--output`` of ``train``, or a saved ``HierarchicalClassifierModel``, with no Spark."""
    return read_model(ArrowLocation.of(output))


def read_marginals(folder: Location) -> Marginals:
    """Of a model's training rows, without reading its weights."""
    return _read_marginals(StoredOutput.open(folder, needs=_WEIGHTS))


def read_model(folder: Location) -> Model:
    """The model that `train` wrote to `folder`."""
    stored = StoredOutput.open(folder, needs=_WEIGHTS)
    marginals = _read_marginals(stored)
    try:
        description = json.loads(stored.read(_DESCRIPTION))
        featuriser, about = _read_featuriser(description["features"], stored), description["scorer"]
        scorer = {each.kind: each for each in _SCORERS}[about["kind"]].restore(
            marginals, featuriser.size, about["settings"], stored.read_table(_WEIGHTS)
        )
        fitted = description.get("correctness")
        curve = CorrectnessCurve(**fitted) if fitted else None
        columns = tuple(description["columns"])
        return Model(
            columns, featuriser, scorer, description["summary"], curve, description["predicts_sets"]
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} is damaged ({error}). Train it again.") from error


def _read_marginals(stored: StoredOutput) -> Marginals:
    return Nodes.from_table(stored.read_table(NODES)).given


def _write_featuriser(featuriser: Featuriser, folder: Location) -> dict[str, Any]:
    if isinstance(featuriser, TextFeaturiser):
        (folder / _VOCABULARY).write_table(featuriser.vocabulary)
        return {
            "kind": "text",
            "analyzer": asdict(featuriser.analyzer),
            "counts": featuriser.counts,
        }
    if isinstance(featuriser, TableFeaturiser):
        scaling = {name: getattr(featuriser, name) for name in ("fill", "centre", "factor")}
        (folder / _SCALING).write_table(pa.table(scaling))
        return {"kind": "table", "columns": [asdict(column) for column in featuriser.columns]}
    if featuriser.centre is not None:
        (folder / _SCALING).write_table(
            pa.table({"centre": featuriser.centre, "spread": featuriser.spread})
        )
    return {
        "kind": "vector",
        "size": featuriser.size,
        "scale": featuriser.scale,
        "standardised": featuriser.centre is not None,
    }


def _read_featuriser(about: dict[str, Any], stored: StoredOutput) -> Featuriser:
    if about["kind"] == "text":
        return TextFeaturiser(
            stored.read_table(_VOCABULARY), Analyzer(**about["analyzer"]), about["counts"]
        )
    if about["kind"] == "table":
        columns = tuple(TableColumn(**column) for column in about["columns"])
        return TableFeaturiser(columns, *map(np.array, stored.read_table(_SCALING).columns))
    scaling = stored.read_table(_SCALING).columns if about["standardised"] else []
    return VectorFeaturiser(about["size"], about["scale"], *map(np.array, scaling))
