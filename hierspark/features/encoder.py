"""A pretrained sentence encoder: finding its files, identifying them, and running it.

sentence-transformers, torch and the hub's client are imported where they are used, because they
are an extra and take seconds to import.
"""

from __future__ import annotations

import hashlib
import json
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from fnmatch import fnmatch
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from hierspark.errors import InputError
from hierspark.redaction import redact

MAX_TOKENS = 128
MAX_CHARACTERS = 10 * MAX_TOKENS  # so that a long text is not tokenised only to be cut
_BATCH_TOKENS = 2048  # with padding; the memory of a batch grows in proportion

_NEEDED_FILES = ["*.json", "*.txt", "*.model", "*.codes", "*.jinja", "*.safetensors"]
_OLD_WEIGHTS = "pytorch_model*.bin"  # needed only in a folder without safetensors
_WITHOUT_WEIGHTS = ("Pooling", "Normalize")
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]

_loaded: dict[str, Any] = {}  # the last model that this process loaded, by its digest
_ENCODING_LOCK = threading.Lock()  # each call changes the settings of the model's one tokeniser


@dataclass(frozen=True)
class Encoder:
    """One exact version of a sentence encoder, whose files are found when they are first needed.

    Attributes
    ----------
    name : str
        Its id on the Hugging Face hub, or the absolute path of its folder.
    revision : str or None
        Its commit on the hub, or None for a folder.
    digest : str
        The SHA-256 of the names and contents of its files.
    size : int
        The length of an embedding.
    """

    name: str
    revision: str | None
    digest: str
    size: int

    @staticmethod
    def fetch(name: str) -> Encoder:
        """Find the folder `name`, or download the hub's latest revision, and check that it runs."""
        name, revision, folder = _locate(name)
        digest = _digest(folder)
        try:
            size = _load(folder, digest).encode(["text"], show_progress_bar=False).shape[1]
        except Exception as error:  # each of the libraries has errors of its own
            reason = _first_line(error)
            if "trust_remote_code" in str(error):
                reason = "it needs code of its own, which hierspark never runs"
            raise InputError(
                f"--embed {name!r} cannot be loaded: {reason}. Name a model that "
                "sentence-transformers opens, such as sentence-transformers/all-MiniLM-L6-v2."
            ) from error
        return Encoder(name, revision, digest, int(size))

    def moved_to(self, name: str) -> Encoder:
        """Return this encoder as the hub id or folder `name` holds it. Refuse any other."""
        if name == self.name:
            return self
        name, revision, folder = _locate(name)
        self._require_same(name, folder)
        return replace(self, name=name, revision=revision)

    @cached_property
    def folder(self) -> Path:
        """The local folder of its files, which have been checked against `digest`."""
        _require_libraries()
        if self.revision is None:
            folder = Path(self.name)
            if not folder.is_dir():
                raise InputError(
                    f"The model's encoder was in the folder {folder}, which is not here. Say "
                    "with --embed where it is now."
                )
        else:
            with suppress(Exception):  # the hub's cache may lack the revision, or part of it
                folder = _download(self.name, self.revision, local_files_only=True)
                if _digest(folder) == self.digest:
                    return folder
            try:
                folder = _download(self.name, self.revision)
            except Exception as error:
                raise InputError(
                    f"The model's encoder, {self}, cannot be downloaded: {_first_line(error)}. "
                    "Give --embed a folder with that revision."
                ) from error
        self._require_same(self.name, folder)
        return folder

    def encode(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """Embed the joined text columns of each row, as a float32 array of shape (n_rows, size).

        An embedding has unit length, or is zero for a row without text. Its last bits depend on
        the other rows.
        """
        with _ENCODING_LOCK:
            return self._encode(columns)

    def _encode(self, columns: Sequence[pa.Array]) -> np.ndarray:
        distinct = _joined(columns).dictionary_encode()
        texts = np.array(distinct.dictionary.to_pylist(), object)
        n_bytes = pc.binary_length(distinct.dictionary).to_numpy()
        model, embeddings = self._model(), np.zeros((len(texts), self.size), np.float32)
        pending = np.argsort(-n_bytes, kind="stable")[: np.count_nonzero(n_bytes)]
        while len(pending):
            # A token has at least one byte, and a few more mark the ends of the text.
            n_tokens = min(n_bytes[pending[0]] + 3, MAX_TOKENS)
            batch, pending = np.split(pending, [_BATCH_TOKENS // n_tokens])
            embeddings[batch] = model.encode(
                texts[batch].tolist(),
                batch_size=len(batch),
                normalize_embeddings=True,
                show_progress_bar=False,
            )
        return embeddings[distinct.indices.to_numpy()]

    def __str__(self) -> str:
        commit = f"commit {self.revision}, " if self.revision else ""
        return f"{self.name} ({commit}digest {self.digest[:12]})"

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Pickle without the cached folder, which another machine finds for itself."""
        return type(self), astuple(self)

    def _model(self) -> Any:
        return _load(self.folder, self.digest)

    def _require_same(self, name: str, folder: Path) -> None:
        if (digest := _digest(folder)) != self.digest:
            raise InputError(
                f"The model was trained with the encoder {self}, and {name} now holds another "
                f"(digest {digest[:12]}). Give --embed a folder with the original files, or train "
                "the model again."
            )


class _DownloadBar(tqdm):
    """A progress bar that appears only on a terminal, and not for files that are cached."""

    def __init__(self, *arguments: Any, name: str = "", **keywords: Any) -> None:
        super().__init__(*arguments, **keywords | {"disable": None, "delay": 2, "leave": False})


def encoder_files(folder: Path) -> list[str]:
    """List, by sorted relative path, the files that loading the encoder in `folder` may read."""
    subfolders, names = _modules(folder), []
    for file in folder.rglob("[!.]*"):
        path = file.relative_to(folder)
        if file.is_file() and (len(path.parts) == 1 or path.parts[0] in subfolders):
            is_weights = fnmatch(file.name, _OLD_WEIGHTS) and not _has_safetensors(file.parent)
            if is_weights or any(fnmatch(file.name, pattern) for pattern in _NEEDED_FILES):
                names.append(path.as_posix())
    return sorted(names)


def _modules(folder: Path) -> dict[str, str]:
    """Map the subfolder of each of the encoder's modules to its class. The folder itself is ""."""
    with suppress(OSError, ValueError, TypeError, KeyError):  # if damaged, loading will say so
        modules = json.loads((folder / "modules.json").read_bytes())
        return {module["path"]: module["type"].rpartition(".")[2] for module in modules}
    return {"": "Transformer"}


def _require_libraries() -> None:
    if find_spec("sentence_transformers") is None:
        raise InputError(
            "--embed needs sentence-transformers, on the driver and on every executor. In "
            'hierspark\'s folder, run: pip install ".[embed]"'
        )


def _locate(name: str) -> tuple[str, str | None, Path]:
    """Return the full name, the hub's commit and the local folder of a folder or a hub id."""
    _require_libraries()
    folder = Path(os.path.abspath(os.path.expanduser(name)))
    if folder.is_dir():
        return str(folder), None, folder
    if name.startswith((".", "~")) or os.path.isabs(name) or ":" in name or folder.exists():
        raise InputError(
            f"--embed {redact(name)!r} is not a folder on the driver's disk. Name one, or a hub id "
            "such as sentence-transformers/all-MiniLM-L6-v2."
        )
    hub_id = name if "/" in name else f"sentence-transformers/{name}"  # as that library does
    try:
        folder = _download(hub_id, None)
    except Exception as error:  # of the hub's client, or of its HTTP library
        raise InputError(
            f"--embed {name!r} is no folder, and {hub_id} cannot be downloaded from the Hugging "
            f"Face hub: {_first_line(error)}. Check the name, the network and, for a private "
            "model, HF_TOKEN."
        ) from error
    return hub_id, folder.name, folder


def _download(hub_id: str, revision: str | None, local_files_only: bool = False) -> Path:
    """Bring the needed files into the hub's cache. Their folder is named after the commit."""
    from huggingface_hub import snapshot_download

    def download(revision: str | None, wanted: list[str]) -> str:
        return snapshot_download(
            hub_id,
            revision=revision,
            allow_patterns=wanted,
            ignore_patterns=_OTHER_RUNTIMES,
            tqdm_class=_DownloadBar,
            local_files_only=local_files_only,
        )

    folder = Path(download(revision, _NEEDED_FILES))
    if old_weights := [
        Path(path, _OLD_WEIGHTS).as_posix()
        for path, module in _modules(folder).items()
        if module not in _WITHOUT_WEIGHTS and not _has_safetensors(folder / path)
    ]:
        download(folder.name, old_weights)
    return folder


def _has_safetensors(folder: Path) -> bool:
    return any(folder.glob("*.safetensors"))


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in encoder_files(folder):
        digest.update(f"{name}\0{(folder / name).stat().st_size}\0".encode())
        with open(folder / name, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _load(folder: Path, digest: str) -> Any:
    """Return the `SentenceTransformer` in `folder`, loading it only once in a process."""
    if (model := _loaded.get(digest)) is not None:
        return model
    _require_libraries()
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    _loaded.clear()
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        model = SentenceTransformer(
            str(folder),
            device="cuda" if torch.cuda.is_available() else "cpu",  # MPS fails in forked workers
            local_files_only=True,
            trust_remote_code=False,
        ).float()
    finally:
        if had_bars:
            logging.enable_progress_bar()
    if MAX_TOKENS < (model.max_seq_length or 0) < float("inf"):  # static embeddings have no limit
        model.max_seq_length = MAX_TOKENS
    _loaded[digest] = model
    return model


def _joined(columns: Sequence[pa.Array]) -> pa.Array:
    """Join each row's texts by spaces, and cut the result to `MAX_CHARACTERS`."""
    texts = [
        pc.utf8_slice_codeunits(column, 0, MAX_CHARACTERS).cast(pa.string()).fill_null("")
        for column in columns
    ]
    joined = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*texts, " "))
    return pc.utf8_slice_codeunits(joined, 0, MAX_CHARACTERS)


def _first_line(error: Exception) -> str:
    return redact(str(error).strip().partition("\n")[0].rstrip(".")) or type(error).__name__
