"""Publishing an output folder whole, or not at all."""

import re
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from hierspark.errors import HiersparkError, HiersparkWarning, InputError, examples
from hierspark.storage.location import Location
from hierspark.storage.record import RECORD, find_record
from hierspark.storage.workspace import Workspace, new_workspace, workspaces_of

_UNFINISHED = "_hierspark_unfinished"
_MARKER = re.compile(rf"_SUCCESS|_(started|committed)_\w+|\..*\.crc|\.DS_Store|{_UNFINISHED}")


@dataclass(frozen=True)
class Staging:
    """The `folder` to fill, which becomes the `target`, and a `scratch` folder that is dropped.

    The parts of `folder` that are named in `finished` survive a failure. `earlier` lists the
    folders where other runs may have left such parts.
    """

    target: Location
    folder: Location
    scratch: Location
    earlier: tuple[Location, ...] = ()
    finished: list[str] = field(default_factory=list)


@contextmanager
def staged(
    target: Location, overwrite: bool, inputs: Iterable[Location] = (), resumable: bool = False
) -> Iterator[Staging]:
    """Build an output beside `target`, and move it into place if the block succeeds.

    Where a rename is a copy the output is built in place instead, and only its ``run.json``,
    written last, says that it is complete.
    """
    for source in inputs:
        if target.holds(source):
            raise InputError(f"The input {source} lies in --output. Choose another --output.")
    replacing, others = _check_replaceable(target, overwrite), workspaces_of(target)
    if not resumable:
        _sweep(others)
    with new_workspace(target) as work:
        if target.renames_atomically:
            earlier = target, *(other.output for other in others)
            staging = Staging(target, work.output, work.scratch, earlier)
            building = _beside(staging, work, overwrite)
        else:
            staging = Staging(target, target, work.scratch, (target,))
            building = _in_place(target, replacing, resumable)
        with building:
            yield staging
    _sweep(others)


@contextmanager
def _beside(staging: Staging, work: Workspace, overwrite: bool) -> Iterator[None]:
    try:
        yield
        work.require_intact()
        _publish(staging, overwrite)
    except BaseException:
        with suppress(OSError):
            if staging.finished:
                _clear(staging.folder, keeps_steps=True)
                work.abandon()
        raise


@contextmanager
def _in_place(target: Location, replacing: bool, resumable: bool) -> Iterator[None]:
    """The marker lets a retry replace a killed run's files, and shows if two runs overlap."""
    if replacing:
        warnings.warn(
            f"{target} is on a file system without atomic renames, so the old output is deleted "
            "first and a failure will lose it. A new --output for each run avoids that.",
            HiersparkWarning,
            stacklevel=5,
        )
    marker, token = target / _UNFINISHED, uuid.uuid4().hex.encode()
    marker.write(token)
    _clear(target, keeps_steps=resumable)
    try:
        yield
    except BaseException:
        with suppress(OSError, HiersparkError):
            _require_alone(target, token)
            _clear(target, keeps_steps=resumable)
            if target.names() == [_UNFINISHED]:
                target.delete()
        raise
    _require_alone(target, token)
    marker.delete()


def _require_alone(target: Location, token: bytes) -> None:
    """If another run has begun to write here too, neither's output may count as complete."""
    marker = target / _UNFINISHED
    if not marker.exists() or marker.read() != token:
        marker.write(b"")
        _clear(target, keeps_steps=False)
        raise HiersparkError(
            f"Another job wrote to {target} at the same time, so the output was discarded. "
            "Run one again with --overwrite, or give each its own --output."
        )


def _clear(folder: Location, keeps_steps: bool) -> None:
    """Empty `folder`, record first, but for the marker and any steps that can be resumed."""
    (folder / RECORD).delete()
    for name in folder.names() or []:
        is_kept = keeps_steps and "resume" in (find_record(folder / name) or {})
        if name != _UNFINISHED and not is_kept:
            (folder / name).delete()


def _sweep(workspaces: list[Workspace]) -> None:
    for each in workspaces:
        each.sweep()


def _check_replaceable(target: Location, overwrite: bool) -> bool:
    """Whether there is an old output to replace; refuses anything else that is in the way."""
    names = target.names()
    if names == [] or not target.exists():
        return False
    record = find_record(target)
    if record is None and _UNFINISHED not in (names or []):
        raise InputError(
            f"{target} already exists and is not a finished output of hierspark, so not even "
            "--overwrite replaces it. Choose another --output, or remove it yourself."
        )
    if not overwrite:
        raise InputError(f"{target} already exists. Add --overwrite, or choose another --output.")
    if record and (foreign := list(_foreign(target, {RECORD, *record["files"]}))):
        raise InputError(
            f"{target} holds {examples(foreign)}, which its job did not write and --overwrite "
            "would delete. Move that away, or choose another --output."
        )
    return True


def _foreign(folder: Location, files: set[str]) -> Iterator[str]:
    """What `folder` holds besides these `files` and the markers that file systems add."""
    for name in folder.names() or []:
        inside = (
            {file.removeprefix(f"{name}/") for file in files if file.startswith(f"{name}/")}
            if name not in files
            else set()
        )
        if inside:
            yield from (f"{name}/{each}" for each in _foreign(folder / name, inside))
        elif name not in files and not _MARKER.fullmatch(name):
            yield name


def _publish(staging: Staging, overwrite: bool) -> None:
    target, folder = staging.target, staging.folder
    if not _check_replaceable(target, overwrite):  # again, as another run may have finished since
        folder.rename(target)
    elif not folder.exchange(target):
        old = target.parent / f"{folder.parent.name}.old"
        target.rename(old)
        try:
            folder.rename(target)
        except OSError:
            old.rename(target)
            raise
        old.delete()
