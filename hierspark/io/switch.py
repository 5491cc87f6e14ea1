"""Replacing an output file by file, where a folder cannot be swapped in one step.

The new output is whole in its workspace before ``publishing.json`` is written into the target.
That write is the commit: from then on, readers take the new output, and find each file in the
workspace or else in the target. Every later step can be repeated, so any job can finish a switch.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from hierspark.io.location import Location
from hierspark.io.record import RECORD
from hierspark.io.workspace import WORKSPACE_NAME, Workspace

MARKER = "publishing.json"  # Spark's readers would hide a name that starts with an underscore
_THREADS = 8  # an object store renames by copying, which is slow for each file but parallel


@dataclass(frozen=True)
class Switch:
    """A committed switch of `target` to the output in `workspace`.

    `stale` files and folders are deleted. Files with new names are `moved`, and those that replace
    one of the same name are `copied`, so that no step deletes a new file.
    """

    target: Location
    workspace: Workspace
    stale: list[str]
    moved: list[str]
    copied: list[str]

    @staticmethod
    def commit(target: Location, workspace: Workspace) -> Switch:
        """Make the output in `workspace` the one that readers of `target` get."""
        files = json.loads((workspace.output / RECORD).read())["files"]
        folders = {path[:at] for path in files for at, letter in enumerate(path) if letter == "/"}
        old = set(_entries(target, folders))
        plan = {
            "stale": sorted(old - {*files, RECORD, MARKER}),
            "moved": [path for path in files if path not in old and not _is_record(path)],
            "copied": [path for path in files if path in old or _is_record(path)],
        }
        (target / MARKER).write(json.dumps({"workspace": workspace.home.name, **plan}).encode())
        return Switch(target, workspace, **plan)

    @staticmethod
    def find(target: Location) -> Switch | None:
        """The unfinished switch of `target`, if any. A half-written marker commits nothing."""
        if not (target / MARKER).exists():
            return None
        try:
            plan = json.loads((target / MARKER).read())
            name, steps = plan["workspace"], [plan[key] for key in ("stale", "moved", "copied")]
        except (ValueError, KeyError, TypeError):
            return None
        except OSError:
            if (target / MARKER).exists():
                raise
            return None
        escapes = any({"", ".", ".."} & {*path.split("/")} for step in steps for path in step)
        if escapes or not WORKSPACE_NAME.fullmatch(name):
            return None
        for workspace in (Workspace(target / name), Workspace(target.parent / name)):
            if (workspace.output / RECORD).exists():
                return Switch(target, workspace, *steps)
        return None

    @property
    def staged(self) -> Location:
        """The folder that holds the files which are not yet moved."""
        return self.workspace.output

    def finish(self) -> None:
        """Put every file in place, and remove the marker and the workspace."""
        phases = [
            (self._delete, self.stale),
            (self._move, self.moved),
            (self._copy, self.copied),
            (self._copy, [RECORD]),
        ]
        try:
            with ThreadPoolExecutor(_THREADS) as threads:
                for step, paths in phases:
                    if paths and self._is_pending():
                        list(threads.map(step, paths))
        except OSError:
            if self._is_pending():  # else another job finished it first
                raise
        if self._is_pending():
            self._delete(MARKER)
        self.workspace.remove()

    def _is_pending(self) -> bool:
        marker = self.target / MARKER
        return marker.exists() and json.dumps(self.workspace.home.name).encode() in marker.read()

    def _delete(self, path: str) -> None:
        (self.target / path).delete()

    def _copy(self, path: str) -> None:
        (self.staged / path).copy(self.target / path)

    def _move(self, path: str) -> None:
        try:
            (self.staged / path).rename(self.target / path)
        except OSError:
            if not (self.target / path).exists():
                raise


def is_marker(file: Location) -> bool:
    """Whether `file` is a switch's marker, or the start of one, and not a user's file."""
    start = b'{"workspace": "_'
    return file.name == MARKER and start.startswith(file.read()[: len(start)])


def _is_record(path: str) -> bool:
    """A step's record must stay in the workspace, where readers look for it."""
    return path.endswith(f"/{RECORD}")


def _entries(folder: Location, entered: set[str], prefix: str = "") -> Iterator[str]:
    """The paths in `folder`, with each of the `entered` folders replaced by those in it."""
    for name in folder.names() or []:
        if prefix + name in entered:
            yield from _entries(folder / name, entered, f"{prefix}{name}/")
        elif not WORKSPACE_NAME.fullmatch(name):
            yield prefix + name
