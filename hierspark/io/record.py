"""``run.json``: it marks an output as complete, lists its files, and says how it was made."""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache
from importlib import metadata
from typing import Any

import hierspark
from hierspark.io.location import Location
from hierspark.io.manifest import Manifest, describe, within
from hierspark.redaction import redact

FORMAT_VERSION = 1
RECORD = "run.json"
_LIBRARIES = ("pyspark", "numpy", "scipy", "pandas", "pyarrow", "numba", "scikit-learn")


def write_record(
    folder: Location,
    job: str,
    facts: Mapping[str, Any],
    tables: Mapping[str, Manifest] | None = None,
) -> None:
    """Mark `folder` as the complete output of `job`.

    `tables` has the manifest of each table that executors wrote. All other files are read.
    """
    manifest = _manifest(folder, tables or {})
    record = {
        "format": "hierspark",
        "format_version": FORMAT_VERSION,
        "job": job,
        "finished": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        **facts,
        "files": list(manifest),
        "manifest": manifest,
        "versions": versions(),
    }
    _write(folder, record)


def amend_record(folder: Location, **facts: Any) -> None:
    """Add to the record of an output that is not yet published."""
    _write(folder, json.loads((folder / RECORD).read()) | facts)


def find_record(folder: Location) -> dict[str, Any] | None:
    """The record in `folder`, or None unless hierspark wrote one there."""
    try:
        record = json.loads((folder / RECORD).read()) if folder.shows(RECORD) else None
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == "hierspark" else None


def without_secrets(value: Any) -> Any:
    """An option's value as it may be stored."""
    if isinstance(value, Mapping):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    return redact(value) if isinstance(value, str) else value


@cache
def versions() -> dict[str, str]:
    """Of hierspark, Python, and the libraries that bear on results."""
    found = {"hierspark": hierspark.__version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def _write(folder: Location, record: Mapping[str, Any]) -> None:
    text = json.dumps(record, indent=2, ensure_ascii=False, default=str)
    (folder / RECORD).write(f"{text}\n".encode())


def _manifest(folder: Location, tables: Mapping[str, Manifest]) -> Manifest:
    sizes = folder.sizes() or {}
    if RECORD in sizes and (step := find_record(folder)):
        return step["manifest"] | {RECORD: describe(folder / RECORD)}
    manifest: Manifest = {}
    for name, size in sorted(sizes.items()):
        if name.startswith(("_", ".")):
            continue
        if size is None:
            manifest |= within(name, tables.get(name) or _manifest(folder / name, {}))
        else:
            manifest[name] = describe(folder / name)
    return manifest
