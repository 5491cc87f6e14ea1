"""A model as MLflow's `python_function` flavour, which `spark_udf` and `models serve` apply."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hierspark.features.blocks import column_kinds
from hierspark.loss.penalties_file import read_penalties
from hierspark.mlflow.folder import read_model
from hierspark.model.classifier import Model, predictor_from_model
from hierspark.options.naming import python_names
from hierspark.options.prediction import DecodeOptions


@dataclass(frozen=True)
class PyfuncModel:
    """A model, and the keywords of `Model.predict` to apply it with."""

    model: Model
    decoding: dict[str, Any]

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return the columns of `predictions/`. The signature declares no `params`."""
        return self.model.predict(rows, **self.decoding)

    def get_raw_model(self) -> Model:
        """Return the model, for the method of the same name on MLflow's wrapper."""
        return self.model


@python_names()
def _load_pyfunc(path: str, model_config: dict[str, Any]) -> PyfuncModel:
    """Load the MLflow model in the folder `path`, under its stored or overridden configuration."""
    folder, options = Path(path).absolute(), DecodeOptions.of_arguments(model_config)
    model = read_model(folder, model_config["allow_pickle"], model_config["embed"])
    if options.has_penalties:  # read now, and not for each request
        options.require_min_risk()
        if options.penalties_source:
            options = replace(options, penalties=str(folder / options.penalties_source))
        model = replace(model, penalties=read_penalties(options, model.taxonomy), label_costs=None)
        options = replace(options, penalties=None)
    predictor_from_model(model, options)  # refuses now what the model cannot do
    return PyfuncModel(model, options.values())


def signature_of(model: Model, outputs: pa.Schema) -> Any:
    """Build the `ModelSignature` from the model's input columns to the columns `outputs`."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Schema

    # A number may come as a long, a double or a boolean, and a category as text or a number.
    # MLflow converts between none of these, so they are left to the model.
    types: dict[str, Any] = {"text": DataType.string, "vector": Array(DataType.double)}
    kinds = zip(model.columns, column_kinds(model.featuriser, len(model.columns)), strict=True)
    return ModelSignature(
        Schema([ColSpec(types.get(kind, AnyType()), name) for name, kind in dict(kinds).items()]),
        Schema([ColSpec(_mlflow_type(field.type), field.name) for field in outputs]),
    )


def _mlflow_type(arrow_type: pa.DataType) -> Any:
    from mlflow.types.schema import Array, DataType, Object, Property

    if pa.types.is_list(arrow_type):
        return Array(_mlflow_type(arrow_type.value_type))
    if pa.types.is_struct(arrow_type):
        return Object([Property(field.name, _mlflow_type(field.type)) for field in arrow_type])
    return DataType.boolean if pa.types.is_boolean(arrow_type) else DataType[str(arrow_type)]
