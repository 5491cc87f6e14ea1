"""The model within an MLflow model's folder.

| path | contents |
|---|---|
| `MLmodel` | the flavours, the signature and the decoding options |
| `model/` | what `Model.save` writes |
| `encoder/` | the sentence encoder, if it came from a folder and not from the hub |
| `penalties.parquet` | the penalties among the decoding options, if there are any |
| `code.zip`, `requirements.txt`, `conda.yaml`, `python_env.yaml` | see `environment` |

These names are part of the stored format.
"""

import shutil
from pathlib import Path

from hierspark.features.blocks import encoder_of
from hierspark.features.encoder import encoder_files
from hierspark.io.location import ArrowLocation
from hierspark.learners.base.sklearn_classifiers import pickle_refusal
from hierspark.model import store
from hierspark.model.classifier import Model, with_encoder_at

MLMODEL = "MLmodel"
MODEL = "model"
ENCODER = "encoder"
PENALTIES = "penalties.parquet"


def write_model(model: Model, folder: Path) -> None:
    """Write the model, and any encoder that another machine could not find."""
    store.save_model(model, ArrowLocation.of(str(folder / MODEL)), overwrite=False)
    encoder = encoder_of(model.featuriser)
    if encoder and encoder.revision is None:
        for name in encoder_files(encoder.folder):
            (folder / ENCODER / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(encoder.folder / name, folder / ENCODER / name)


def read_model(folder: Path, allow_pickle: bool, embed: str | None) -> Model:
    """Read the model. Whether it holds a pickle is judged by its weights, and not by `MLmodel`."""
    refusal = (
        "The MLflow model holds pickled scikit-learn classifiers, and loading a pickle can run any "
        "code. If you trust where it came from, give the job '--allow-pickle', or give "
        "allow_pickle=True to hierspark.mlflow.load_model or in the pyfunc's model_config."
    )
    token = pickle_refusal.set(None if allow_pickle is True else refusal)
    try:
        model = store.read_model(ArrowLocation.of(str(folder / MODEL)))
    finally:
        pickle_refusal.reset(token)
    if not embed and (folder / ENCODER).is_dir():
        embed = str(folder / ENCODER)
    return with_encoder_at(model, embed)
