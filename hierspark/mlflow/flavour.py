"""Saving, logging and loading a `Model` by MLflow's conventions."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import pyarrow.parquet as pq
import yaml

import hierspark
from hierspark.errors import InputError, describe
from hierspark.loss.penalties_file import read_penalties
from hierspark.mlflow import environment
from hierspark.mlflow.folder import ENCODER, MLMODEL, MODEL, PENALTIES, read_model, write_model
from hierspark.mlflow.pyfunc import signature_of
from hierspark.mlflow.stores import import_mlflow, probe_store
from hierspark.model.classifier import Model, predictor_from_model
from hierspark.options.naming import python_names
from hierspark.options.prediction import DecodeOptions, PredictOptions

FLAVOUR = "hierspark"
MIN_MLFLOW = 3  # the first in which a logged model has an id of its own


@python_names()
def save_model(
    model: Model,
    path: str | os.PathLike[str],
    *,
    decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
    threshold: float | None = None,
    correctness: float | None = None,
    min_mass: float | None = None,
    precision: float | None = None,
    leaves_only: bool = False,
    top_k: int | None = None,
    scores: bool = False,
    penalties: Any = None,
    allow_pickle: bool = False,
    extra_pip_requirements: str | Sequence[str] = (),
    metadata: dict[str, Any] | None = None,
    mlflow_model: Any = None,
) -> None:
    """Save a model as an MLflow model, with its signature, requirements and decoding options.

    Its pyfunc takes a pandas table with the model's columns, and returns what `Model.predict`
    does. The folder holds a copy of hierspark, so a server needs neither that nor Spark installed.

    Parameters
    ----------
    model : Model
        The result of `hierspark.train` or `hierspark.load_model`.
    path : str or path
        A local folder that is new or empty.
    decode, threshold, correctness, min_mass, precision, leaves_only, top_k, scores, penalties
        How the pyfunc predicts, as in `Model.predict`. MLflow's `model_config` overrides them.
    allow_pickle : bool, default False
        Let the pyfunc load a scikit-learn base, which is a pickle, without being told to in its
        `model_config`. `load_model` and the jobs still ask for their own consent.
    extra_pip_requirements : str or list of str, optional
        Further requirements, such as the package of a base classifier.
    metadata : dict, optional
        Anything to keep in the file `MLmodel`.
    mlflow_model : mlflow.models.Model, optional
        The description to add the flavours to. MLflow passes it when it logs a model.

    Examples
    --------
    >>> import tempfile
    >>> import hierspark.mlflow
    >>> import mlflow
    >>> taxonomy = hierspark.Taxonomy.from_edges([("music", None), ("sport", None)])
    >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
    >>> path = tempfile.mkdtemp()
    >>> hierspark.mlflow.save_model(hierspark.train(df, taxonomy, text_col="text"), path, top_k=2)
    >>> mlflow.models.Model.load(path).signature.outputs.input_names()
    ['prediction', 'path', 'confidence', 'top_k', 'label_probability', 'expected_loss']
    """
    options = DecodeOptions.of_arguments(locals())
    mlflow = import_mlflow("Saving an MLflow model", MIN_MLFLOW)
    signature = _checked_signature(model, options, allow_pickle)
    folder = _new_folder(path)

    write_model(model, folder)
    config = options.values() | {"allow_pickle": allow_pickle, "embed": None}
    if table := read_penalties(options, model.taxonomy):
        pq.write_table(table.table(), folder / PENALTIES)
        config["penalties"] = PENALTIES
    extra = extra_pip_requirements
    extra = [extra] if isinstance(extra, str) else list(extra)
    environment.write_environment(folder, environment.requirements(model) + extra)

    description = mlflow.models.Model() if mlflow_model is None else mlflow_model
    description.signature = signature
    if metadata is not None:
        description.metadata = metadata
    description.add_flavor(FLAVOUR, hierspark_version=hierspark.__version__, data=MODEL)
    mlflow.pyfunc.add_to_model(
        description,
        loader_module="hierspark.mlflow",
        code=environment.CODE,
        conda_env=environment.CONDA_ENV,
        python_env=environment.PYTHON_ENV,
        model_config=config,
    )
    description.save(str(folder / MLMODEL))  # last, since it marks the folder as a model


@python_names()
def log_model(
    model: Model,
    name: str = "model",
    *,
    registered_model_name: str | None = None,
    decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
    threshold: float | None = None,
    correctness: float | None = None,
    min_mass: float | None = None,
    precision: float | None = None,
    leaves_only: bool = False,
    top_k: int | None = None,
    scores: bool = False,
    penalties: Any = None,
    allow_pickle: bool = False,
    extra_pip_requirements: str | Sequence[str] = (),
    metadata: dict[str, Any] | None = None,
    run_id: str | None = None,
    model_id: str | None = None,
) -> Any:
    """Log what `save_model` saves to MLflow's active experiment, and to the active run if any.

    Parameters
    ----------
    model : Model
        The result of `hierspark.train` or `hierspark.load_model`.
    name : str, default "model"
        The name of the logged model.
    registered_model_name : str, optional
        Also register it, as the next version of this name.
    decode, threshold, correctness, min_mass, precision, leaves_only, top_k, scores, penalties
        How the pyfunc predicts, as in `Model.predict`.
    allow_pickle, extra_pip_requirements, metadata
        As in `save_model`.
    run_id : str, optional
        The run to log to, in place of the active one.
    model_id : str, optional
        A logged model to fill, such as one from `mlflow.initialize_logged_model`.

    Returns
    -------
    mlflow.models.model.ModelInfo
        With its `model_uri`, and any `registered_model_version`.

    Examples
    --------
    >>> import hierspark.mlflow
    >>> model = hierspark.load_model("out/model")  # doctest: +SKIP
    >>> hierspark.mlflow.log_model(model, registered_model_name="products")  # doctest: +SKIP
    """
    options = DecodeOptions.of_arguments(locals())
    mlflow = import_mlflow("Logging a model", MIN_MLFLOW)
    _checked_signature(model, options, allow_pickle)  # so that a refusal leaves nothing behind
    return mlflow.models.Model.log(
        artifact_path=None,
        flavor=sys.modules["hierspark.mlflow"],
        name=name,
        registered_model_name=registered_model_name,
        metadata=metadata,
        run_id=run_id,
        model_id=model_id,
        model=model,
        allow_pickle=allow_pickle,
        extra_pip_requirements=extra_pip_requirements,
        **options.values(),
    )


@python_names()
def load_model(
    model_uri: str | os.PathLike[str],
    *,
    allow_pickle: bool = False,
    embed: str | os.PathLike[str] | None = None,
) -> Model:
    """Load the `Model` in an MLflow model. The code that was saved with it is not run.

    The decoding options belong to the pyfunc, so the result has the defaults of `Model.predict`.

    Parameters
    ----------
    model_uri : str or path
        A folder of `save_model`, `models:/NAME/VERSION`, `models:/NAME@ALIAS`, or any other URI
        of a model that MLflow takes.
    allow_pickle : bool, default False
        Load a model with a scikit-learn base, which is a pickle and so can run any code.
    embed : str or path, optional
        The folder or hub id of the model's sentence encoder, as in `hierspark.load_model`.

    Returns
    -------
    Model

    Examples
    --------
    >>> import tempfile
    >>> import hierspark.mlflow
    >>> taxonomy = hierspark.Taxonomy.from_edges([("music", None), ("sport", None)])
    >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
    >>> path = tempfile.mkdtemp()
    >>> hierspark.mlflow.save_model(hierspark.train(df, taxonomy, text_col="text"), path)
    >>> hierspark.mlflow.load_model(path).predict(["what a goal"]).prediction.tolist()
    ['sport']
    """
    name = PredictOptions(embed=embed).embed  # type: ignore[arg-type]
    return fetch_model(os.fspath(model_uri), allow_pickle, name)


def fetch_model(uri: str, allow_pickle: bool = False, embed: str | None = None) -> Model:
    """Do what `load_model` does, for a caller that has its own names for the options."""
    with ExitStack() as cleanup:
        if os.path.isdir(uri):
            folder = Path(uri).absolute()
        else:
            temporary = tempfile.mkdtemp(prefix="hierspark-mlflow-")
            cleanup.callback(shutil.rmtree, temporary, ignore_errors=True)
            folder = _download(uri, temporary)
        _require_flavour(folder, uri)
        model = read_model(folder, allow_pickle, embed)
        if (folder / ENCODER).is_dir():  # its files are read when they are needed
            atexit.register(cleanup.pop_all().close)
        return model


def _checked_signature(model: Model, options: DecodeOptions, allow_pickle: bool) -> Any:
    """Return the signature, or raise `InputError` if the model cannot be saved like this."""
    if not isinstance(model, Model):
        raise InputError(
            f"Expected a Model, not {type(model).__name__}. Pass the result of hierspark.train or "
            "hierspark.load_model, or the `local` attribute of an MLlib model."
        )
    if not isinstance(allow_pickle, bool):
        raise InputError(f"--allow-pickle must be true or false, not {allow_pickle!r}.")
    return signature_of(model, predictor_from_model(model, options).schema)


def _new_folder(path: str | os.PathLike[str]) -> Path:
    if ":/" in os.fspath(path)[2:]:  # a scheme, and not a drive letter
        raise InputError(f"save_model writes to this machine's disk, not to {path}. Use log_model.")
    folder = Path(path).absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. Name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _download(uri: str, folder: str) -> Path:
    mlflow = import_mlflow(f"Loading {uri}")
    store = mlflow.get_registry_uri() if uri.startswith("models:") else mlflow.get_tracking_uri()
    try:
        if uri.startswith(("models:", "runs:")):
            probe_store(store)
        return Path(mlflow.artifacts.download_artifacts(artifact_uri=uri, dst_path=folder))
    except Exception as error:
        raise InputError(
            f"MLflow cannot fetch {uri} from {store}: {describe(error)}\nCheck the name and the "
            "version, and set MLFLOW_TRACKING_URI to the server or database that has it."
        ) from error


def _require_flavour(folder: Path, uri: str) -> None:
    try:
        flavours = list(yaml.safe_load((folder / MLMODEL).read_bytes())["flavors"])
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        raise InputError(
            f"{uri} is not an MLflow model: it has no readable {MLMODEL}. Open the output of the "
            "train job with hierspark.load_model."
        ) from error
    if FLAVOUR not in flavours:
        raise InputError(
            f"{uri} is not a model of hierspark: its flavours are {', '.join(flavours)}. Name one "
            "that train or hierspark.mlflow.log_model has logged."
        )
