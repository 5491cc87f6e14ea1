"""What a model remembers of its training: the options and the row counts.

Both are stored in `run.json`, under the keys that the `train` job uses.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hierspark.io.record import without_secrets
from hierspark.io.stored_output import StoredOutput
from hierspark.options.base import specs
from hierspark.options.naming import camel_case
from hierspark.options.training import TrainOptions

MLLIB_METADATA = "metadata"  # the folder in which Spark looks for the class of a nested stage
MLLIB_METADATA_FILE = f"{MLLIB_METADATA}/part-00000.json"


@dataclass(frozen=True)
class TrainingRecord:
    """The options that a model was trained with, and the number of rows that it saw.

    Attributes
    ----------
    options : dict
        Every option of training by its Python name, as a JSON value. The secrets in URLs are
        hidden, and a scikit-learn object is described by its `repr`.
    rows : dict
        The number of rows `read`, `used` and `rejected`. A count that was not stored is absent.
    """

    options: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def of(options: TrainOptions, rows: Mapping[str, int]) -> TrainingRecord:
        """Record a training with these `options`, whose `rows` are `LabelCounts.rows`."""
        return TrainingRecord(_storable(options.values(TrainOptions)), dict(rows))

    @staticmethod
    def read(output: StoredOutput, used_rows: int) -> TrainingRecord:
        """Read the record of a stored model, whose marginals count `used_rows`."""
        rows = output.record.get("rows", {"used": used_rows})
        if output.record.get("options"):
            return TrainingRecord(_storable(output.record["options"]), rows)
        if output.paths(MLLIB_METADATA):  # an MLlib Model of hierspark 0.2 has only its Params
            return TrainingRecord(_storable(_options_from_params(output)), rows)
        return TrainingRecord({}, rows)


def _storable(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return every option of training as JSON without secrets; absent ones get their defaults."""
    options = {
        name: spec.field.default if values.get(name) is None else values[name]
        for name, spec in specs(TrainOptions).items()
    }
    if not isinstance(options["penalties"], str | None):
        options["penalties"] = "a DataFrame"
    return without_secrets(json.loads(json.dumps(options, default=repr)))


def _options_from_params(output: StoredOutput) -> dict[str, Any]:
    """Read the options of training from the Params of a saved MLlib Model."""
    params = json.loads(output.read(MLLIB_METADATA_FILE))["paramMap"]
    options = {name: params.get(camel_case(name)) for name in specs(TrainOptions)}
    if isinstance(options["base"], dict):  # a note that the object is in a pickle
        options["base"] = "a scikit-learn classifier"
    if not options["text_col"]:
        columns = options["features_col"] or "features"
        options["features_col"] = [columns] if isinstance(columns, str) else columns
    return options
