"""Checking that a job may replace its *target*, the folder named by `--output`.

Publishing deletes whatever the target holds. So even with `--overwrite`, the target must be empty
or an output of hierspark, and must contain neither an input of the job nor a *foreign* file: one
that the target's `run.json` does not list.
"""

import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress

from hierspark.errors import InputError, format_values
from hierspark.io.location import Location
from hierspark.io.record import RECORD, find_record
from hierspark.io.switch import is_marker
from hierspark.io.workspace import workspaces_of

_UNFINISHED = "_hierspark_unfinished"  # left on an object store by a killed job of hierspark 0.2
_UNCOMMITTED = ("_temporary", _UNFINISHED)  # left by killed writers, and safe to delete
# Files that Spark's committers, Hadoop, macOS and hierspark itself add to a folder.
_BOOKKEEPING = re.compile(
    r"_SUCCESS|_(started|committed)_\w+|\..*\.(crc|hierspark\.tmp)|\.DS_Store|.*_\$folder\$"
)
_MAX_DEPTH = 3  # the deepest file of an output is STEP/TABLE/PART


def require_replaceable(target: Location, overwrite: bool) -> None:
    """Raise `InputError` unless the target is empty, or an old output that may be replaced."""
    names = target.names()
    if names is None and not target.exists():
        return
    record = find_record(target)
    own = {RECORD, *record["files"]} if record else set()
    if target.is_root:  # a root has no parent, so it holds its own workspaces
        own |= {workspace.folder.name for workspace in workspaces_of(target)}
    foreign = [path for path in _foreign_paths(target, own) if not is_marker(target / path)]
    if record is None and names is not None and not foreign:
        return
    if record is None and _UNFINISHED not in foreign:
        raise InputError(
            f"{target} already exists and is not a finished output of hierspark, so not even "
            "--overwrite replaces it. Choose another --output, or remove it yourself."
        )
    if not overwrite:
        raise InputError(f"{target} already exists. Add --overwrite, or choose another --output.")
    foreign = [path for path in foreign if path.rpartition("/")[2] not in _UNCOMMITTED]
    if record and foreign:
        raise InputError(
            f"{target} holds {format_values(foreign)}, which its job did not write and --overwrite "
            "would delete. Move that away, or choose another --output."
        )


def require_outside(target: Location, inputs: Iterable[Location]) -> None:
    """Raise `InputError` if an input lies in the target, even under another path."""
    record = find_record(target)
    for source in inputs:
        if target.contains(source) or (record and _is_inside_alias(source, target, record)):
            raise InputError(f"The input {source} lies in --output. Choose another --output.")


def _is_inside_alias(source: Location, target: Location, record: object) -> bool:
    """Return whether `source` lies in the target through a mount, or another name for its store.

    A folder above `source` that has the target's `record` is either the target or a copy of it.
    To tell which, a file is written to the target and looked for in that folder.
    """
    folder = source
    for _ in range(_MAX_DEPTH + 1):
        if find_record(folder) == record:
            probe = f".{uuid.uuid4().hex}.hierspark.tmp"
            (target / probe).write(b"probe")
            try:
                with suppress(OSError):
                    return (folder / probe).exists()
            finally:
                (target / probe).delete()
        folder = folder.parent
    return False


def _foreign_paths(folder: Location, own: set[str]) -> Iterator[str]:
    """Yield the paths in a folder other than the `own` ones, empty folders and bookkeeping files.

    A subfolder that holds none of the `own` paths is yielded as a whole.
    """
    for name, size in sorted((folder.sizes() or {}).items()):
        if name in own or _BOOKKEEPING.fullmatch(name):
            continue
        own_inside = {path.removeprefix(f"{name}/") for path in own if path.startswith(f"{name}/")}
        if own_inside:
            yield from (f"{name}/{path}" for path in _foreign_paths(folder / name, own_inside))
        elif size is not None or any(_foreign_paths(folder / name, set())):
            yield name
