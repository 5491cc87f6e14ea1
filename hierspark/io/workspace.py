"""Workspaces: the hidden folders in which jobs build their outputs before publishing them.

A job whose *target* (its `--output`) is `runs/out` works in `runs/_out.<12 hex digits>.tmp`.
Beside `output/` and `scratch/`, empty files there tell other jobs what state it is in:

| file | meaning |
|---|---|
| `_lock` | The job holds a file lock on this while it lives, if the file system has locks. |
| `_started` | The job has taken that lock. Deleting this file stops the job from publishing. |
| `_claim` | The job is committing its output to the target, or is waiting to. |
| `_failed` | The job has failed, and left finished steps that a later job can reuse. |
"""

from __future__ import annotations

import re
import sys
import time
import uuid
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from hierspark.errors import HiersparkError, InputError
from hierspark.io.location import Location

# Spark and Arrow skip names that start with an underscore when they list the folder above.
WORKSPACE_NAME = re.compile(r"_([^/]*)\.[0-9a-f]{12}\.tmp")
_LOCK, _STARTED, _FAILED, _CLAIM = "_lock", "_started", "_failed", "_claim"
_MAX_CLAIM_SECONDS = 120  # a claim that stands for longer is assumed to be a killed job's
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Workspace:
    """The hidden folder of one job, which may be this process or another."""

    folder: Location

    @property
    def output(self) -> Location:
        """The subfolder that will be published."""
        return self.folder / "output"

    @property
    def scratch(self) -> Location:
        """The subfolder for working data, which is never published."""
        return self.folder / "scratch"

    def require_intact(self) -> None:
        """Raise an error if the workspace was revoked or removed, since files may be lost."""
        if not (self.folder / _STARTED).exists():
            raise HiersparkError(
                f"{self.folder} was removed while the job ran, as happens when a job that began "
                "later publishes the same output first. Give each job its own --output."
            )

    def mark_failed(self) -> None:
        """Delete the working data, and leave the output for a later job to reuse and remove."""
        self.scratch.delete()
        (self.folder / _FAILED).write(b"")

    def has_ended(self) -> bool | None:
        """Return whether the job is over, or None if that is unknown, as it is without locks."""
        with suppress(OSError):
            if (self.folder / _FAILED).exists():
                return True
            if (self.folder / _STARTED).exists():  # until then, a live job may not hold the lock
                with _try_lock(self.folder / _LOCK) as acquired:
                    return acquired
        return None

    def has_claim(self) -> bool:
        """Return whether the job may be committing its output."""
        return (self.folder / _CLAIM).exists() and not self.has_ended()

    def revoke(self) -> None:
        """Stop the job from publishing, in case it is still running."""
        (self.folder / _STARTED).delete()

    def remove(self) -> None:
        """Delete the workspace. Whatever cannot be deleted is left for a later job to delete."""
        with suppress(OSError):
            self.revoke()
            self.folder.delete()

    @contextmanager
    def claim(self, target: Location, expired: Container[Workspace]) -> Iterator[None]:
        """Keep other jobs from committing to the target during a short `with` block.

        Object stores have no locks. So a job writes a claim file, and goes on only if it then sees
        no other job's. If two see each other's, the one whose workspace name sorts later withdraws
        its claim and tries again.

        Parameters
        ----------
        target : Location
            The folder to be published.
        expired : container of Workspace
            The workspaces whose claims are ignored.
        """
        claim_file = self.folder / _CLAIM
        deadline = time.monotonic() + _MAX_CLAIM_SECONDS
        while True:
            claim_file.write(b"")
            rivals = [
                other.folder.name
                for other in workspaces_of(target)
                if other != self and other not in expired and other.has_claim()
            ]
            if not rivals or time.monotonic() > deadline:
                break
            if min(rivals) < self.folder.name:
                claim_file.delete()
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            with suppress(OSError):
                claim_file.delete()


@contextmanager
def new_workspace(target: Location) -> Iterator[Workspace]:
    """Create a workspace for a target, and hold its lock during the `with` block."""
    name = f"_{target.name}.{uuid.uuid4().hex[:12]}.tmp"
    workspace = Workspace(_workspace_parent(target) / name)
    with ExitStack() as stack:
        try:
            (workspace.folder / _LOCK).write(b"")
            stack.enter_context(_try_lock(workspace.folder / _LOCK))
            (workspace.folder / _STARTED).write(b"")
        except OSError as error:
            workspace.remove()
            raise InputError(
                f"Cannot write beside {target}: {error}\nChoose another --output."
            ) from error
        yield workspace


def workspaces_of(target: Location) -> list[Workspace]:
    """List the workspaces of all jobs with this target, whether they are running or not."""
    try:
        parent = _workspace_parent(target)
        matches = map(WORKSPACE_NAME.fullmatch, parent.names() or [])
    except OSError:
        return []
    return [Workspace(parent / match[0]) for match in matches if match and match[1] == target.name]


def _workspace_parent(target: Location) -> Location:
    """Return the folder that holds a target's workspaces, which must be on its file system."""
    return target if target.is_root else target.parent


@contextmanager
def _try_lock(file: Location) -> Iterator[bool | None]:
    """Try to lock a file for a `with` block. The system frees the lock if the process is killed.

    Yields whether the lock was acquired, or None if the file system has no locks.
    """
    can_lock = file.is_local and file.renames_atomically
    if not can_lock or sys.platform == "win32":
        yield None
        return
    import fcntl

    with open(file.path, "r+b") as stream:
        acquired: bool | None = True
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            acquired = False if isinstance(error, BlockingIOError) else None
        yield acquired
