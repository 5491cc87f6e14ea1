"""``run.json``: written last, it marks an output as complete and says how it was made."""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache
from importlib import metadata
from typing import Any

import hierspark
from hierspark.errors import InputError
from hierspark.storage.location import Location

FORMAT_VERSION = 1
RECORD = "run.json"
_LIBRARIES = ("pyspark", "numpy", "scipy", "pandas", "pyarrow", "numba", "scikit-learn")


def write_record(folder: Location, job: str, facts: Mapping[str, Any]) -> None:
    """Mark `folder` as the complete output of `job`."""
    record = {
        "format": "hierspark",
        "format_version": FORMAT_VERSION,
        "job": job,
        "finished": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        **facts,
        "files": _files(folder),
        "versions": versions(),
    }
    _write(folder, record)


def amend_record(folder: Location, **facts: Any) -> None:
    """Add to the record of an output that is not yet published."""
    _write(folder, json.loads((folder / RECORD).read()) | facts)


def find_record(folder: Location) -> dict[str, Any] | None:
    """The record in `folder`, or None unless hierspark wrote one there."""
    try:
        record = json.loads((folder / RECORD).read()) if (folder / RECORD).exists() else None
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == "hierspark" else None


def read_record(folder: Location, needs: str) -> dict[str, Any]:
    """The record of a complete output that holds the table `needs`."""
    record = find_record(folder)
    if record is None:
        problem = f"has no {RECORD} from hierspark" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Pass the --output of a job that finished.")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format {record['format_version']}, and this hierspark reads up to "
            f"{FORMAT_VERSION}. Upgrade hierspark."
        )
    listed = [file.partition("/")[2] for file in record["files"] if file.startswith(f"{needs}/")]
    if not listed:
        steps = [file.partition("/")[0] for file in record["files"] if f"/{needs}/" in file]
        remedy = f"Pass {folder / steps[0]}." if steps else "Pass the output of a job that has."
        raise InputError(f"{folder} was written by {record['job']} and has no {needs}/. {remedy}")
    if lost := set(listed) - set((folder / needs).names() or []):
        raise InputError(f"{folder / needs} has lost the file {min(lost)}. Run its job again.")
    return record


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


def _files(folder: Location) -> list[str]:
    files = []
    for name in folder.names() or []:
        if name.startswith(("_", ".")):
            continue
        is_file = "." in name  # true of all that hierspark writes, and saves a call for each part
        files += [name] if is_file else [f"{name}/{file}" for file in _files(folder / name)]
    return files
