"""Publishing an output folder whole, or not at all."""

import re
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from hierspark.errors import HiersparkWarning, InputError, examples
from hierspark.storage.location import Location
from hierspark.storage.record import RECORD, find_record

_UNFINISHED = "_hierspark_unfinished"
_MARKER = re.compile(rf"_SUCCESS|_(started|committed)_\w+|\..*\.crc|\.DS_Store|{_UNFINISHED}")


@dataclass(frozen=True)
class Staging:
    """The `folder` to fill, which becomes the `target`, and a `scratch` folder that is dropped."""

    target: Location
    folder: Location
    scratch: Location


@contextmanager
def staged(target: Location, overwrite: bool, inputs: Iterable[Location] = ()) -> Iterator[Staging]:
    """Build an output beside `target`, and move it into place if the block succeeds.

    Where a rename is a copy the output is built in place instead, and only its ``run.json``,
    written last, says that it is complete.
    """
    for source in inputs:
        if target.holds(source):
            raise InputError(f"The input {source} lies in --output. Choose another --output.")
    replacing = _check_replaceable(target, overwrite)
    # Spark and Arrow skip names that start with an underscore when they list the folder above.
    work = target.parent / f"_{target.name}.{uuid.uuid4().hex[:12]}.tmp"
    in_place = not target.renames_atomically
    try:
        (work / "scratch" / "_started").write(b"")
    except OSError as error:
        raise InputError(
            f"Cannot write beside {target}: {error}. Choose another --output."
        ) from None
    if in_place and replacing:
        warnings.warn(
            f"{target} is on a file system without atomic renames, so the old output is deleted "
            "first and a failure will lose it. A new --output for each run avoids that.",
            HiersparkWarning,
            stacklevel=3,
        )
        (target / RECORD).delete()
        target.delete()

    staging = Staging(target, target if in_place else work / "output", work / "scratch")
    try:
        if in_place:
            (target / _UNFINISHED).write(b"")  # so that a retry may replace a killed run's files
        yield staging
        if in_place:
            (target / _UNFINISHED).delete()
        else:
            _publish(staging, overwrite)
    except BaseException:
        with suppress(OSError):
            staging.folder.delete()
        raise
    finally:
        with suppress(OSError):
            work.delete()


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
