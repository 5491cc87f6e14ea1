"""Publishing an output folder whole or not at all.

`staged` drives the protocol that the docstring of `hierspark.io` describes. The *target* is the
folder that the user asked for, a *workspace* is the hidden folder in which one job builds its
output, and a *switch* moves that output into the target file by file, where one rename cannot.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from hierspark.errors import HiersparkError
from hierspark.io.location import Location
from hierspark.io.overwriting import require_outside, require_replaceable
from hierspark.io.switch import Switch
from hierspark.io.workspace import Workspace, new_workspace, workspaces_of


@dataclass(frozen=True)
class Staging:
    """The folders that a job uses while it builds its output.

    Attributes
    ----------
    target : Location
        Where the output will be published.
    folder : Location
        Where the job writes the output meanwhile.
    scratch : Location
        A folder for working data, which is deleted at the end.
    earlier : tuple of Location
        The folders in which earlier jobs may have left finished steps to reuse.
    finished : list of str
        The subfolders of `folder` to keep if the job fails. A job appends each step that it
        finishes, so that a later job can resume from there.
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
    """Build an output in a `with` block, and publish it if the block succeeds.

    Until the block ends, an old output in the target is untouched.

    Parameters
    ----------
    target : Location
        The folder to publish.
    overwrite : bool
        Whether an old output in the target may be replaced.
    inputs : iterable of Location
        The job's inputs. It is refused if one of them lies in the target.
    resumable : bool
        Whether to keep what failed jobs left until this one publishes, so that it can reuse their
        finished steps. Otherwise their workspaces are removed first.

    Yields
    ------
    Staging
        The block must fill its `folder`, and write `run.json` there.
    """
    _finish_switch(target)
    require_outside(target, inputs)
    require_replaceable(target, overwrite)
    older = workspaces_of(target)
    if not resumable:
        _remove_workspaces(target, [other for other in older if other.has_ended()])
    # A claim is brief, so one that lasts through this whole job belongs to a killed one.
    expired = [other for other in older if other.has_claim()]
    with new_workspace(target) as workspace:
        earlier = (target, *(other.output for other in older))
        staging = Staging(target, workspace.output, workspace.scratch, earlier)
        try:
            yield staging
            superseded = _commit(target, workspace, overwrite, older, expired)
        except BaseException as error:
            with suppress(OSError):
                _clean_up_failure(staging, workspace, error)
            raise
        _finish_switch(target)
    _remove_workspaces(target, [workspace, *superseded])


def _commit(
    target: Location,
    workspace: Workspace,
    overwrite: bool,
    older: list[Workspace],
    expired: list[Workspace],
) -> list[Workspace]:
    """Make the output in `workspace` the one that readers of the target get.

    Parameters
    ----------
    older : list of Workspace
        The workspaces that existed when this job began.
    expired : list of Workspace
        Those whose claims are ignored.

    Returns
    -------
    superseded : list of Workspace
        The older workspaces to remove: all but those whose job is known to be running. Without
        file locks a slow job looks like a dead one, so each is also stopped from publishing.
    """
    while True:
        with workspace.claim(target, expired):
            workspace.require_intact()
            if not Switch.find(target):
                require_replaceable(target, overwrite)  # another job may have finished meanwhile
                if not _swap_atomically(workspace.output, target):
                    Switch.commit(target, workspace)
                superseded = [other for other in older if other.has_ended() is not False]
                for other in superseded:
                    with suppress(OSError):
                        other.revoke()
                return superseded
        _finish_switch(target)  # another job's switch is under way: finish it, and try again


def _swap_atomically(folder: Location, target: Location) -> bool:
    """Put `folder` in the place of `target` in one step, and return whether that was possible."""
    if not target.renames_atomically:
        return False
    if target.names():
        return folder.exchange(target)
    folder.rename(target)
    return True


def _finish_switch(target: Location) -> None:
    """Finish the target's switch, if one is under way, whichever job began it."""
    switch = Switch.find(target)
    if not switch:
        return
    try:
        switch.finish()
    except OSError as error:
        raise HiersparkError(
            f"The new files of {target} could not all be moved into place: {error}\nhierspark "
            f"reads the new output meanwhile, from {switch.workspace.output}. The next job with "
            "this --output finishes the move."
        ) from error


def _clean_up_failure(staging: Staging, workspace: Workspace, error: BaseException) -> None:
    """Remove the workspace of a failed job, except for the steps that a later job can reuse."""
    if workspace == _committed_workspace(staging.target):
        return
    try:
        if isinstance(error, Exception):
            # If the workspace was removed, report that: it is the likely cause of the error.
            workspace.require_intact()
    except HiersparkError:
        workspace.remove()
        raise
    if not staging.finished:
        workspace.remove()
        return
    for name in set(staging.folder.names() or []) - set(staging.finished):
        (staging.folder / name).delete()
    workspace.mark_failed()


def _remove_workspaces(target: Location, workspaces: list[Workspace]) -> None:
    """Remove workspaces where possible, except one that a switch still needs."""
    with suppress(OSError):
        committed = _committed_workspace(target)
        for workspace in workspaces:
            if workspace != committed:
                workspace.remove()


def _committed_workspace(target: Location) -> Workspace | None:
    """Return the workspace of an unfinished switch, which holds part of the published output."""
    switch = Switch.find(target)
    return switch.workspace if switch else None
