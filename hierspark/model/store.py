"""Writing and reading a model's folder, which is JSON and Parquet.

| path | contents |
|---|---|
| `model.json` | the input columns, the featuriser's and scorer's settings, the training summary |
| `nodes/` | the taxonomy, with the label counts of the training rows |
| `weights/` | the scorer's table; only a scikit-learn base is pickled |
| `node_texts/` | if the scorer learned from the nodes' own texts: their number and features |
| `training_penalties/` | if it was trained with penalties: their table |
| `label_costs/` | if it was trained on `--costs-col`: the mean costs of each label |
| `held_out/` | if training held out rows: their scores and true nodes |
| `vocabulary/` or `scaling/` | the featuriser's table, if it has one |
| `scaling_1/`, `scaling_2/`, ... | the tables of a combined featuriser's parts after the text |
| `vocabulary_1/`, ... | if it was migrated: the terms of new labels; see also `migrated_store` |
| `run.json` | the list of files, the options of training and the row counts |

Every key and column below is part of the stored format, so none may be renamed.
"""

import json
import os
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hierspark.errors import InputError
from hierspark.features.blocks import CombinedFeaturiser, Featuriser, Part, PartFeaturiser
from hierspark.features.embedding import EmbeddingFeaturiser
from hierspark.features.encoder import Encoder
from hierspark.features.table import TableColumn, TableFeaturiser
from hierspark.features.text import Analyzer, TextFeaturiser
from hierspark.features.vectors import VectorFeaturiser
from hierspark.io.location import Location
from hierspark.io.record import FORMAT_VERSION, write_record
from hierspark.io.staging import staged
from hierspark.io.stored_output import StoredOutput
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.node_rows import node_texts_table, read_node_texts, with_node_rows
from hierspark.learners.base.scorer import Scorer
from hierspark.learners.cost_svm.scorer import CostSvmScorer
from hierspark.learners.migrated.scorer import MigratedScorer
from hierspark.learners.multilabel.scorer import MultilabelScorer
from hierspark.learners.reranking.reranker import Reranker
from hierspark.learners.split.scorer import SplitScorer
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.loss.penalties import Penalties
from hierspark.model.classifier import Model, with_encoder_at
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.locations import locate_folder
from hierspark.model.migrated_store import read_migrated, write_migrated
from hierspark.model.reference import ReferenceRows
from hierspark.model.training_record import TrainingRecord
from hierspark.options.naming import python_names
from hierspark.options.prediction import PredictOptions
from hierspark.storage.nodes import NODES, Nodes

_DESCRIPTION = "model.json"
_WEIGHTS = "weights"
_NODE_TEXTS = "node_texts"
_PENALTIES = "training_penalties"  # an MLlib Model keeps its Param in `penalties`
_HELD_OUT = "held_out"
_LABEL_COSTS = "label_costs"
_VOCABULARY = "vocabulary"
_SCALING = "scaling"
_SCORERS: dict[str, type[Scorer]] = {
    MultilabelScorer.kind: MultilabelScorer,
    TreeScorer.kind: TreeScorer,
    CostSvmScorer.kind: CostSvmScorer,
    SplitScorer.kind: SplitScorer,
}


@python_names()
def load_model(
    output: str | os.PathLike[str], *, embed: str | os.PathLike[str] | None = None
) -> Model:
    """Load a stored model.

    A local path needs neither a JVM nor pyspark. While a SparkSession is running, the path may be
    anything that the jobs can read, such as `dbfs:/...`, `/Volumes/...` or `s3a://...`.

    Parameters
    ----------
    output : str or path
        A folder written by `Model.save`, the `train` job or `HierarchicalClassifierModel.save`.
    embed : str or path, optional
        The folder or hub id of the model's sentence encoder, if it is not where it was in
        training. Any other encoder is refused.

    Returns
    -------
    Model

    Warns
    -----
    HiersparkWarning
        If the model has a scikit-learn base, which is a pickle and so can run any code.

    Examples
    --------
    >>> import tempfile
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("music", None), ("sport", None)])
    >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
    >>> path = tempfile.mkdtemp() + "/model"
    >>> hierspark.train(df, taxonomy, text_col="text").save(path)
    >>> hierspark.load_model(path).predict(["what a goal"]).prediction.tolist()
    ['sport']
    """
    name = PredictOptions(embed=embed).embed  # type: ignore[arg-type]
    return with_encoder_at(read_model(locate_folder(output)), name)


def save_model(model: Model, target: Location, overwrite: bool) -> None:
    """Publish in `target` what the `train` job would, whole or not at all."""
    with staged(target, overwrite) as staging:
        write_model(model, staging.folder)
        write_record(staging.folder, "train", record_entries(model))


def record_entries(model: Model) -> dict[str, Any]:
    """Return what `run.json` says about a model, under the keys that the `train` job uses."""
    return {
        "options": model.training.options,
        "rows": model.training.rows,
        **Nodes.plain(model.marginals).facts(),
        **(model.penalties.facts() if model.penalties else {}),
        "summary": model.summary,
    }


def write_model(model: Model, folder: Location) -> None:
    """Write all the files of a model except `run.json`, which the caller writes last."""
    if isinstance(model.scorer, MigratedScorer):
        settings, weights = write_migrated(model.scorer, folder)
    else:
        settings, weights = model.scorer.stored()
    (folder / NODES).write_table(Nodes.plain(model.marginals).table())
    (folder / _WEIGHTS).write_table(weights)
    if model.node_rows is not None:
        vectors = model.reranker.node_vectors if model.reranker else ()
        (folder / _NODE_TEXTS).write_table(node_texts_table(model.node_rows, vectors))
    if model.penalties:
        (folder / _PENALTIES).write_table(model.penalties.table())
    if model.label_costs is not None:
        labels = np.flatnonzero(model.scorer.marginals.direct_count)
        costs = pa.table({"label_index": labels, "costs": list(model.label_costs)})
        (folder / _LABEL_COSTS).write_table(costs)
    if model.held_out:
        (folder / _HELD_OUT).write_table(model.held_out.table())
    description = {
        "format_version": FORMAT_VERSION,
        "columns": model.columns,
        "features": _write_featuriser(model.featuriser, folder),
        "scorer": {"kind": model.scorer.kind, "settings": settings},
        "has_node_texts": model.node_rows is not None,
        "has_penalties": model.penalties is not None,
        "has_label_costs": model.label_costs is not None,
        "has_held_out": model.held_out is not None,
        "reranker": model.reranker.to_settings() if model.reranker else None,
        "predicts_sets": model.predicts_sets,
        "summary": model.summary,
        "correctness": model.curve.to_json() if model.curve else None,
    }
    (folder / _DESCRIPTION).write(json.dumps(description, indent=2).encode())


def read_marginals(folder: Location) -> Marginals:
    """Read the marginals of a stored model's training rows, without reading its weights."""
    return _marginals(StoredOutput.open(folder, needs=_WEIGHTS))


def read_model(folder: Location) -> Model:
    """Read the model that is stored in `folder`."""
    return model_from_output(StoredOutput.open(folder, needs=_WEIGHTS))


def model_from_output(output: StoredOutput) -> Model:
    """Read the model of an output that is already open."""
    marginals = _marginals(output)
    try:
        description = json.loads(output.read(_DESCRIPTION))
        featuriser = _read_featuriser(description["features"], output)
        scorer, curve = description["scorer"], description.get("correctness")
        node_rows, vectors, reranker = None, (), description.get("reranker")
        if description.get("has_node_texts"):
            node_rows, vectors = read_node_texts(output.read_table(_NODE_TEXTS), featuriser.size)
        known = with_node_rows(marginals, node_rows)
        penalties = label_costs = held_out = None
        if description.get("has_held_out"):
            held_out = ReferenceRows.from_table(output.read_table(_HELD_OUT), len(known.taxonomy))
        if description.get("has_penalties"):
            penalties = Penalties.from_table(output.read_table(_PENALTIES), marginals.taxonomy)
        if description.get("has_label_costs"):
            label_costs = np.stack(output.read_table(_LABEL_COSTS)["costs"].to_numpy())
        is_migrated = scorer["kind"] == MigratedScorer.kind
        restore = (
            partial(read_migrated, output, _SCORERS)
            if is_migrated
            else _SCORERS[scorer["kind"]].restore
        )
        return Model(
            columns=tuple(description["columns"]),
            featuriser=featuriser,
            scorer=restore(known, featuriser.size, scorer["settings"], output.read_table(_WEIGHTS)),
            summary=description["summary"],
            curve=CorrectnessCurve.from_json(curve) if curve else None,
            predicts_sets=description["predicts_sets"],
            training=TrainingRecord.read(output, used_rows=int(marginals.rows)),
            node_rows=node_rows,
            reranker=Reranker.from_settings(reranker, marginals, vectors) if reranker else None,
            penalties=penalties,
            label_costs=label_costs,
            held_out=held_out,
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The model in {output.folder} is damaged ({error}). Train it again."
        ) from error


def _marginals(output: StoredOutput) -> Marginals:
    return Nodes.from_table(output.read_table(NODES)).given


def _write_featuriser(featuriser: Featuriser, folder: Location) -> dict[str, Any]:
    """Write a featuriser's tables, and return its settings for `model.json`."""
    if not isinstance(featuriser, CombinedFeaturiser):
        return _write_part(featuriser, folder, _SCALING)
    parts = [
        _write_part(part.featuriser, folder, f"{_SCALING}_{number}") | {"inputs": part.inputs}
        for number, part in enumerate(featuriser.parts)
    ]
    return {"kind": "combined", "parts": parts}


def _write_part(featuriser: PartFeaturiser, folder: Location, scaling_name: str) -> dict[str, Any]:
    """Write the table of a featuriser that is not combined, and return its settings."""
    if isinstance(featuriser, TextFeaturiser):
        (folder / _vocabulary_name(scaling_name)).write_table(featuriser.vocabulary)
        analyzer = featuriser.analyzer
        ngrams = {"word_ngrams": analyzer.word_ngrams, "char_ngrams": analyzer.char_ngrams}
        settings = {"kind": "text", "analyzer": ngrams, "counts": featuriser.counts}
        return settings | (
            {"unknown_idf": featuriser.unknown_idf} if featuriser.unknown_idf else {}
        )
    if isinstance(featuriser, TableFeaturiser):
        scaling = {
            "fill": featuriser.fill,
            "centre": featuriser.centre,
            "factor": featuriser.factor,
        }
        (folder / scaling_name).write_table(pa.table(scaling))
        columns = [
            {
                "name": column.name,
                "kind": column.kind,
                "size": column.size,
                "parts": column.parts,
                "has_gaps": column.allow_missing,
            }
            for column in featuriser.columns
        ]
        return {"kind": "table", "columns": columns}
    if isinstance(featuriser, EmbeddingFeaturiser):
        (folder / scaling_name).write_table(pa.table({"centre": featuriser.centre}))
        encoder = featuriser.encoder
        identity = {"name": encoder.name, "revision": encoder.revision, "digest": encoder.digest}
        return {"kind": "embedding", "encoder": identity}
    if featuriser.centre is not None:
        table = pa.table({"centre": featuriser.centre, "spread": featuriser.spread})
        (folder / scaling_name).write_table(table)
    return {
        "kind": "vector",
        "size": featuriser.size,
        "scale": featuriser.scale,
        "standardised": featuriser.centre is not None,
    }


def _vocabulary_name(scaling_name: str) -> str:
    """Name a text part's table: by its number, as other parts' are, unless it is the first."""
    return scaling_name.replace(_SCALING, _VOCABULARY).removesuffix("_0")


def _read_featuriser(settings: dict[str, Any], output: StoredOutput) -> Featuriser:
    """Rebuild a featuriser from its settings in `model.json` and its tables."""
    if settings["kind"] != "combined":
        return _read_part(settings, output, _SCALING)
    parts = (
        Part(_read_part(part, output, f"{_SCALING}_{number}"), tuple(part["inputs"]))
        for number, part in enumerate(settings["parts"])
    )
    return CombinedFeaturiser(tuple(parts))


def _read_part(settings: dict[str, Any], output: StoredOutput, scaling_name: str) -> PartFeaturiser:
    """Rebuild a featuriser that is not combined."""

    def read_scaling(*names: str) -> list[np.ndarray]:
        table = output.read_table(scaling_name)
        return [np.array(table[name]) for name in names]

    if settings["kind"] == "text":
        ngrams = settings["analyzer"]
        analyzer = Analyzer(ngrams["word_ngrams"], ngrams["char_ngrams"])
        vocabulary = output.read_table(_vocabulary_name(scaling_name))
        unknown_idf = settings.get("unknown_idf", 0.0)
        return TextFeaturiser(vocabulary, analyzer, settings["counts"], unknown_idf)
    if settings["kind"] == "table":
        columns = tuple(
            TableColumn(
                column["name"], column["kind"], column["size"], column["parts"], column["has_gaps"]
            )
            for column in settings["columns"]
        )
        return TableFeaturiser(columns, *read_scaling("fill", "centre", "factor"))
    if settings["kind"] == "embedding":
        (centre,), identity = read_scaling("centre"), settings["encoder"]
        encoder = Encoder(identity["name"], identity["revision"], identity["digest"], len(centre))
        return EmbeddingFeaturiser(encoder, centre)
    scaling = read_scaling("centre", "spread") if settings["standardised"] else []
    return VectorFeaturiser(settings["size"], settings["scale"], *scaling)
