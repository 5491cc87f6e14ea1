"""The hidden folders beside an output, in which runs work and failed ones leave what they had."""

from __future__ import annotations

import re
import sys
import time
import uuid
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from hierspark.errors import HiersparkError, InputError
from hierspark.io.location import ArrowLocation, Location

# Spark and Arrow skip names that start with an underscore when they list the folder above.
WORKSPACE_NAME = re.compile(r"_([^/]*)\.[0-9a-f]{12}\.tmp")
_LOCK, _STARTED, _FAILED, _CLAIM = "_lock", "_started", "_failed", "_claim"
_MAX_CLAIM_SECONDS = 120  # a claim that stands for longer is taken for that of a killed run
_POLL_SECONDS = 0.05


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
            raise HiersparkError(
                f"{self.home} was removed while the job ran, as happens when a job that began "
                "later publishes the same output first. Give each job its own --output."
            )

    def abandon(self) -> None:
        """Leave the output for a later run to draw on, and then to remove."""
        self.scratch.delete()
        (self.home / _FAILED).write(b"")

    def has_ended(self) -> bool | None:
        """Whether the folder's run is over; None where there are no file locks to tell."""
        with suppress(OSError):
            if (self.home / _FAILED).exists():
                return True
            if (self.home / _STARTED).exists():  # before that, its run may not hold the lock yet
                with _lock(self.home / _LOCK) as is_free:
                    return is_free
        return None

    def has_claim(self) -> bool:
        """Whether the folder's run may be committing."""
        return (self.home / _CLAIM).exists() and not self.has_ended()

    def revoke(self) -> None:
        """Stop the folder's run, should it still be alive, from publishing."""
        (self.home / _STARTED).delete()

    def remove(self) -> None:
        """Delete the folder. What cannot be deleted now is left to a later run."""
        with suppress(OSError):
            self.revoke()
            self.home.delete()

    @contextmanager
    def claim(self, target: Location, expired: Container[Workspace]) -> Iterator[None]:
        """Keep other runs from committing to `target` during a short block.

        Object stores have no locks. So a run writes a claim, and goes on only if it then sees no
        other. Of two that see each other, the one with the later name steps back. Claims of
        `expired` workspaces are ignored.
        """
        own, deadline = self.home / _CLAIM, time.monotonic() + _MAX_CLAIM_SECONDS
        while True:
            own.write(b"")
            rivals = [
                other.home.name
                for other in workspaces_of(target)
                if other != self and other not in expired and other.has_claim()
            ]
            if not rivals or time.monotonic() > deadline:
                break
            if min(rivals) < self.home.name:
                own.delete()
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            with suppress(OSError):
                own.delete()


@contextmanager
def new_workspace(target: Location) -> Iterator[Workspace]:
    """A folder for a run aimed at `target`, which is marked as alive during the block."""
    workspace = Workspace(_site(target) / f"_{target.name}.{uuid.uuid4().hex[:12]}.tmp")
    with ExitStack() as stack:
        try:
            (workspace.home / _LOCK).write(b"")
            stack.enter_context(_lock(workspace.home / _LOCK))
            (workspace.home / _STARTED).write(b"")
        except OSError as error:
            workspace.remove()
            raise InputError(
                f"Cannot write beside {target}: {error}\nChoose another --output."
            ) from error
        yield workspace


def workspaces_of(target: Location) -> list[Workspace]:
    """The folders of all runs aimed at `target`, whether they are running or not."""
    try:
        site = _site(target)
        matches = map(WORKSPACE_NAME.fullmatch, site.names() or [])
    except OSError:
        return []
    return [Workspace(site / match[0]) for match in matches if match and match[1] == target.name]


def _site(target: Location) -> Location:
    """The folder that holds the workspaces, which must be on the target's file system."""
    return target if target.is_root else target.parent


@contextmanager
def _lock(file: Location) -> Iterator[bool | None]:
    """Whether this process now holds the lock, which the system frees if it is killed.

    None if the file system has no locks.
    """
    can_lock = isinstance(file, ArrowLocation) and file.is_local and file.renames_atomically
    if not can_lock or sys.platform == "win32":
        yield None
        return
    import fcntl

    with open(file.path, "r+b") as stream:
        is_held: bool | None = True
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            is_held = False if isinstance(error, BlockingIOError) else None
        yield is_held
