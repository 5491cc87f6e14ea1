"""What a server needs to run a saved model: hierspark's source, and the libraries that it imports.

hierspark is not on PyPI, where anyone could publish a package of that name. So it is never a
requirement, and each model carries a copy, which MLflow puts on the path.
"""

import platform
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import yaml

from hierspark.features.blocks import encoder_of
from hierspark.model.classifier import Model

CODE, CONDA_ENV, PYTHON_ENV = "code", "conda.yaml", "python_env.yaml"
_REQUIREMENTS = "requirements.txt"
# mlflow-skinny serves models too, and unlike mlflow it sets no limit to the version of pyarrow.
_LIBRARIES = (
    *("mlflow-skinny", "numba", "numpy", "pandas", "pyarrow", "pyyaml", "scikit-learn", "scipy"),
    *("tqdm", "zlib-ng"),
)
_ENCODER_LIBRARIES = ("sentence-transformers", "torch", "transformers")


def requirements(model: Model) -> list[str]:
    """List the libraries that prediction needs, each at the version that is installed."""
    names = _LIBRARIES + (_ENCODER_LIBRARIES if encoder_of(model.featuriser) else ())
    return [_pinned(name) for name in names]


def write_environment(folder: Path, pip_requirements: list[str]) -> None:
    """Write hierspark's source, and the requirements for pip, virtualenv and conda."""
    _copy_source(resources.files("hierspark"), folder / CODE / "hierspark")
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


def _copy_source(package: Any, target: Path) -> None:
    """Copy a package's files, which may lie in the zip of `--py-files`, without its caches."""
    target.mkdir(parents=True)
    for entry in package.iterdir():
        if entry.name == "__pycache__" or entry.name.startswith("."):
            continue
        if entry.is_dir():
            _copy_source(entry, target / entry.name)
        else:
            (target / entry.name).write_bytes(entry.read_bytes())
