"""What ``--overwrite`` may replace: an output of hierspark with no input or other file in it."""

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
_UNCOMMITTED = ("_temporary", _UNFINISHED)
_BOOKKEEPING = re.compile(
    r"_SUCCESS|_(started|committed)_\w+|\..*\.(crc|hierspark\.tmp)|\.DS_Store|.*_\$folder\$"
)
_MAX_DEPTH = 3  # of a file in an output: step, table, part


def require_replaceable(target: Location, overwrite: bool) -> None:
    """Refuse a `target` that holds anything, unless it is an old output that may be replaced."""
    names = target.names()
    if names is None and not target.exists():
        return
    record = find_record(target)
    own = {RECORD, *record["files"]} if record else set()
    if target.is_root:
        own |= {workspace.home.name for workspace in workspaces_of(target)}
    foreign = [path for path in _foreign(target, own) if not is_marker(target / path)]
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
    """Refuse `inputs` that lie in `target`, under any name."""
    record = find_record(target)
    for source in inputs:
        if target.holds(source) or (record and _is_within_alias(source, target, record)):
            raise InputError(f"The input {source} lies in --output. Choose another --output.")


def _is_within_alias(source: Location, target: Location, record: object) -> bool:
    """Whether `source` lies in `target` by way of a mount, or another name for the same store.

    A folder with the same record is `target` or a copy of it. A new file shows up in only one.
    """
    for _ in range(_MAX_DEPTH + 1):
        if find_record(source) == record:
            probe = f".{uuid.uuid4().hex}.hierspark.tmp"
            (target / probe).write(b"probe")
            try:
                with suppress(OSError):
                    return (source / probe).exists()
            finally:
                (target / probe).delete()
        source = source.parent
    return False


def _foreign(folder: Location, files: set[str]) -> Iterator[str]:
    """What `folder` holds besides these `files`, empty folders, and file systems' bookkeeping."""
    for name, size in sorted((folder.sizes() or {}).items()):
        if name in files or _BOOKKEEPING.fullmatch(name):
            continue
        inside = {file.removeprefix(f"{name}/") for file in files if file.startswith(f"{name}/")}
        if inside:
            yield from (f"{name}/{path}" for path in _foreign(folder / name, inside))
        elif size is not None or any(_foreign(folder / name, set())):
            yield name
