"""The hidden folders beside an output, in which runs work and failed ones leave what they had."""

from __future__ import annotations

import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from hierspark.errors import HiersparkError, InputError
from hierspark.storage.location import ArrowLocation, Location

_LOCK, _STARTED, _FAILED = "_lock", "_started", "_failed"


@dataclass(frozen=True)
class Workspace:
    """One run's folder."""

    home: Location

    @property
    def output(self) -> Location:
        """What will be published."""
        return self.home / "output"

    @property
    def scratch(self) -> Location:
        """What will be dropped."""
        return self.home / "scratch"

    def require_intact(self) -> None:
        """Refuse to go on if the folder was removed meanwhile, as parts of the output are lost."""
        if not (self.home / _STARTED).exists():
            raise HiersparkError(f"{self.home} was removed while the job ran. Run it again.")

    def abandon(self) -> None:
        """Leave the output for a later run to draw on, and then to sweep."""
        self.scratch.delete()
        (self.home / _FAILED).write(b"")

    def sweep(self) -> None:
        """Remove the folder, if its run has certainly ended."""
        with suppress(OSError), ExitStack() as stack:
            if (self.home / _STARTED).exists() and (
                (self.home / _FAILED).exists() or stack.enter_context(_lock(self.home / _LOCK))
            ):
                (self.home / _STARTED).delete()
                self.home.delete()


@contextmanager
def new_workspace(target: Location) -> Iterator[Workspace]:
    """A folder that is removed after the block, unless it was abandoned."""
    # Spark and Arrow skip names that start with an underscore when they list the folder above.
    home = target.parent / f"_{target.name}.{uuid.uuid4().hex[:12]}.tmp"
    with ExitStack() as stack:
        stack.callback(_remove_unless_abandoned, home)
        try:
            (home / _LOCK).write(b"")
            stack.enter_context(_lock(home / _LOCK))
            (home / _STARTED).write(b"")
        except OSError as error:
            raise InputError(
                f"Cannot write beside {target}: {error}. Choose another --output."
            ) from None
        yield Workspace(home)


def workspaces_of(target: Location) -> list[Workspace]:
    """The folders of all runs aimed at `target`, whether they are running or not."""
    pattern = re.compile(rf"_{re.escape(target.name)}\.[0-9a-f]{{12}}\.tmp")
    try:
        names = target.parent.names() or []
    except OSError:
        return []
    return [Workspace(target.parent / name) for name in names if pattern.fullmatch(name)]


def _remove_unless_abandoned(home: Location) -> None:
    with suppress(OSError):
        if not (home / _FAILED).exists():
            home.delete()


@contextmanager
def _lock(file: Location) -> Iterator[bool]:
    """Whether this process now holds the lock, which the system frees if it is killed."""
    can_lock = isinstance(file, ArrowLocation) and file.is_local and file.renames_atomically
    if not can_lock or sys.platform == "win32":
        yield False
        return
    import fcntl

    with open(file.path, "r+b") as stream:
        is_held = False
        with suppress(OSError):
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        yield is_held
