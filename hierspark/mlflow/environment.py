"""What a server needs to run a saved model: hierspark's source, and the libraries that it imports.

hierspark is not on PyPI, where anyone could publish a package of that name. So it is never a
requirement, and each model carries a copy, which MLflow puts on the path. The copy is a zip,
since MLflow makes a request for each file.
"""

import platform
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from hierspark.features.blocks import encoder_of
from hierspark.model.classifier import Model

CODE, CONDA_ENV, PYTHON_ENV = "code.zip", "conda.yaml", "python_env.yaml"
_REQUIREMENTS = "requirements.txt"
# mlflow-skinny serves models too, and unlike mlflow it sets no limit to the version of pyarrow.
_LIBRARIES = (
    "beautifulsoup4", "mlflow-skinny", "numba", "numpy", "obonet", "openpyxl", "pandas", "pyarrow",
    "pyoxigraph", "pyyaml", "scikit-learn", "scipy", "tqdm", "zlib-ng",
)  # fmt: skip
_ENCODER_LIBRARIES = ("sentence-transformers", "torch", "transformers")


def requirements(model: Model) -> list[str]:
    """List the libraries that prediction needs, each at the version that is installed."""
    names = _LIBRARIES + (_ENCODER_LIBRARIES if encoder_of(model.featuriser) else ())
    return [_pinned(name) for name in names]


def write_environment(folder: Path, pip_requirements: list[str]) -> None:
    """Write hierspark's source, and the requirements for pip, virtualenv and conda."""
    with ZipFile(folder / CODE, "w", ZIP_DEFLATED) as archive:
        _add_source(archive, resources.files("hierspark"), "hierspark")
    python = platform.python_version()
    virtualenv = {
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": [f"-r {_REQUIREMENTS}"],
    }
    conda = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": pip_requirements}],
    }
    (folder / _REQUIREMENTS).write_text("\n".join(pip_requirements) + "\n", encoding="utf-8")
    (folder / PYTHON_ENV).write_text(yaml.safe_dump(virtualenv), encoding="utf-8")
    (folder / CONDA_ENV).write_text(yaml.safe_dump(conda), encoding="utf-8")


def _pinned(name: str) -> str:
    try:
        return f"{name}=={metadata.version(name).partition('+')[0]}"  # PyPI has no 2.1.0+cpu
    except metadata.PackageNotFoundError:
        return name


def _add_source(archive: ZipFile, package: Any, path: str) -> None:
    """Add a package's files, which may themselves lie in a zip, without its caches."""
    for entry in package.iterdir():
        if entry.name == "__pycache__" or entry.name.startswith("."):
            continue
        if entry.is_dir():
            _add_source(archive, entry, f"{path}/{entry.name}")
        else:
            archive.writestr(f"{path}/{entry.name}", entry.read_bytes())
