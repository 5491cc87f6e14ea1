"""Writing and reading `run.json`, the *record* of an output folder.

A job writes the record last, so a folder that has one is complete. Its keys are part of the
stored format:

| key | value |
|---|---|
| `format`, `format_version` | `"hierspark"`, and the version of the stored format |
| `job`, `finished` | the name of the job, and the time in UTC at which it finished |
| `files` | the paths of all other files, relative to the folder |
| `manifest` | the size, row count and checksum of each; outputs of hierspark 0.2 lack this key |
| `versions` | the versions of hierspark, Python and the main libraries |

Version 2 adds kinds of model that a reader of version 1 would take for damaged. It renames and
removes nothing, so the same code reads both.

Each job adds keys of its own, such as `options` and `rows`. The output of the `run` job has a
subfolder for each step, which is an output with a record of its own.
"""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache
from importlib import metadata
from typing import Any

import hierspark
from hierspark.io.location import Location, is_hidden
from hierspark.io.manifest import Manifest, compute_entry
from hierspark.redaction import redact

FORMAT_VERSION = 2
RECORD = "run.json"
_LIBRARIES = ("pyspark", "numpy", "scipy", "pandas", "pyarrow", "numba", "scikit-learn")


def write_record(
    folder: Location,
    job: str,
    details: Mapping[str, Any],
    table_manifests: Mapping[str, Manifest] | None = None,
) -> None:
    """Write `run.json`, which marks a folder as a complete output.

    Parameters
    ----------
    folder : Location
        The output, with all its other files in place.
    job : str
        The name of the job that wrote it.
    details : mapping
        The job's own keys and their values.
    table_manifests : mapping of str to Manifest, optional
        The manifest of each subfolder that executors wrote. These are taken on trust, and all
        other files are read to compute their checksums.
    """
    manifest = _build_manifest(folder, table_manifests or {})
    record = {
        "format": "hierspark",
        "format_version": FORMAT_VERSION,
        "job": job,
        "finished": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        **details,
        "files": list(manifest),
        "manifest": manifest,
        "versions": versions(),
    }
    _write(folder, record)


def amend_record(folder: Location, **details: Any) -> None:
    """Add keys to the record of an output that is not yet published."""
    _write(folder, json.loads((folder / RECORD).read()) | details)


def find_record(folder: Location) -> dict[str, Any] | None:
    """Read the record of a folder, or return None if it has no `run.json` from hierspark."""
    try:
        record = json.loads((folder / RECORD).read()) if folder.has_file(RECORD) else None
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == "hierspark" else None


def without_secrets(value: Any) -> Any:
    """Hide the secrets in the URLs of a value, and of those nested in it, before it is stored."""
    if isinstance(value, Mapping):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    return redact(value) if isinstance(value, str) else value


@cache
def versions() -> dict[str, str]:
    """Return the versions of hierspark, Python, and the installed libraries that affect results."""
    installed = {"hierspark": hierspark.__version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            installed[library] = metadata.version(library)
    return installed


def _write(folder: Location, record: Mapping[str, Any]) -> None:
    text = json.dumps(record, indent=2, ensure_ascii=False, default=str)
    (folder / RECORD).write(f"{text}\n".encode())


def _build_manifest(folder: Location, table_manifests: Mapping[str, Manifest]) -> Manifest:
    """List the files in and below a folder, except hidden ones."""
    sizes = folder.sizes() or {}
    if RECORD in sizes and (step_record := find_record(folder)):  # a step has listed its own
        return step_record["manifest"] | {RECORD: compute_entry(folder / RECORD)}
    manifest: Manifest = {}
    for name, size in sorted(sizes.items()):
        if is_hidden(name):
            continue
        if size is None:
            inner = table_manifests.get(name) or _build_manifest(folder / name, {})
            manifest |= {f"{name}/{path}": entry for path, entry in inner.items()}
        else:
            manifest[name] = compute_entry(folder / name)
    return manifest
