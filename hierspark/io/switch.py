"""Replacing an output file by file, where its folder cannot be swapped in one step.

The new output is complete in the job's *workspace*, a hidden folder, before the *marker*
`publishing.json` is written into the *target*, the folder to replace. That write is the commit:
from then on, readers take the new output, and find each file in the workspace or else in the
target. Every later step of this *switch* can be repeated, so any job can finish it.

The marker is a JSON object with the keys `workspace` (the folder's name), `stale`, `moved` and
`copied` (see `Switch`). They are part of the stored format.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import PurePosixPath

from hierspark.io.location import Location
from hierspark.io.record import RECORD
from hierspark.io.workspace import WORKSPACE_NAME, Workspace

MARKER = "publishing.json"  # Spark's readers would hide a name that starts with an underscore
_THREADS = 8  # an object store renames by copying, which is slow but can be done in parallel


@dataclass(frozen=True)
class Switch:
    """A committed replacement of a folder's files, which may not be finished yet.

    Attributes
    ----------
    target : Location
        The folder whose files are replaced.
    workspace : Workspace
        The workspace that holds the new output.
    stale : list of str
        The old files and folders to delete. All paths are relative to the target.
    moved : list of str
        The new files to move into the target.
    copied : list of str
        The new files to copy instead. One that replaces an old file of the same name is copied, so
        that no step, even a repeated one, deletes a new file. So is the `run.json` of a subfolder,
        because readers look for it in the workspace until the switch is finished.
    """

    target: Location
    workspace: Workspace
    stale: list[str]
    moved: list[str]
    copied: list[str]

    @staticmethod
    def commit(target: Location, workspace: Workspace) -> None:
        """Write the marker, after which readers of `target` get the output in `workspace`."""
        new_files = json.loads((workspace.output / RECORD).read())["files"]
        new_folders = {str(folder) for path in new_files for folder in PurePosixPath(path).parents}
        old_paths = set(_list_paths(target, new_folders))
        copied = {path for path in new_files if path in old_paths or path.endswith(f"/{RECORD}")}
        marker = {
            "workspace": workspace.folder.name,  # `is_marker` expects this key first
            "stale": sorted(old_paths - {*new_files, RECORD, MARKER}),
            "moved": [path for path in new_files if path not in copied],
            "copied": [path for path in new_files if path in copied],
        }
        (target / MARKER).write(json.dumps(marker).encode())

    @staticmethod
    def find(target: Location) -> Switch | None:
        """Return the unfinished switch of a folder, if it has one.

        A marker commits nothing if it is half-written, names a path outside the target, or names
        a workspace that is gone.
        """
        if not (target / MARKER).exists():
            return None
        try:
            marker = json.loads((target / MARKER).read())
            name = marker["workspace"]
            stale, moved, copied = marker["stale"], marker["moved"], marker["copied"]
        except (ValueError, KeyError, TypeError):
            return None
        except OSError:
            if (target / MARKER).exists():
                raise
            return None  # another job has just finished the switch
        parts = {part for path in (*stale, *moved, *copied) for part in path.split("/")}
        if parts & {"", ".", ".."} or not WORKSPACE_NAME.fullmatch(name):
            return None
        for workspace in (Workspace(target / name), Workspace(target.parent / name)):
            if (workspace.output / RECORD).exists():
                return Switch(target, workspace, stale, moved, copied)
        return None

    def finish(self) -> None:
        """Put every file in place, `run.json` last, and remove the marker and the workspace."""
        phases = [
            (self._delete, self.stale),
            (self._move, self.moved),
            (self._copy, self.copied),
            (self._copy, [RECORD]),
        ]
        try:
            with ThreadPoolExecutor(_THREADS) as threads:
                for action, paths in phases:
                    if paths and self._is_pending():
                        list(threads.map(action, paths))
        except OSError:
            if self._is_pending():  # otherwise another job finished the switch first
                raise
        if self._is_pending():
            self._delete(MARKER)
        self.workspace.remove()

    def _is_pending(self) -> bool:
        """Return whether the target still has this switch's marker, and not a later one's."""
        marker = self.target / MARKER
        return marker.exists() and json.dumps(self.workspace.folder.name).encode() in marker.read()

    def _delete(self, path: str) -> None:
        (self.target / path).delete()

    def _copy(self, path: str) -> None:
        (self.workspace.output / path).copy(self.target / path)

    def _move(self, path: str) -> None:
        try:
            (self.workspace.output / path).rename(self.target / path)
        except OSError:
            if not (self.target / path).exists():  # otherwise an earlier attempt moved it
                raise


def is_marker(file: Location) -> bool:
    """Return whether a file is a marker, even a half-written one, and not a user's file."""
    start = b'{"workspace": "_'
    return file.name == MARKER and start.startswith(file.read()[: len(start)])


def _list_paths(folder: Location, expanded: set[str], prefix: str = "") -> Iterator[str]:
    """Yield the paths in a folder, descending only into the `expanded` subfolders.

    Workspaces are left out.
    """
    for name in folder.names() or []:
        if prefix + name in expanded:
            yield from _list_paths(folder / name, expanded, f"{prefix}{name}/")
        elif not WORKSPACE_NAME.fullmatch(name):
            yield prefix + name
