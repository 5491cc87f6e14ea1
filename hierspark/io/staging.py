"""Publishing an output folder whole, or not at all."""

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
    """Build an output beside `target`, and publish it if the block succeeds.

    The block must write ``run.json``. Until it ends, an old output in `target` is untouched.
    """
    _finish_switch(target)
    require_outside(target, inputs)
    require_replaceable(target, overwrite)
    older = workspaces_of(target)
    if not resumable:
        _remove(target, [other for other in older if other.has_ended()])
    expired = [other for other in older if other.has_claim()]  # no claim outlasts a whole job
    with new_workspace(target) as workspace:
        earlier = target, *(other.output for other in older)
        staging = Staging(target, workspace.output, workspace.scratch, earlier)
        try:
            yield staging
            overtaken = _commit(target, workspace, overwrite, older, expired)
        except BaseException as error:
            with suppress(OSError):
                _give_up(staging, workspace, error)
            raise
        _finish_switch(target)
    _remove(target, [workspace, *overtaken])


def _commit(
    target: Location,
    workspace: Workspace,
    overwrite: bool,
    older: list[Workspace],
    expired: list[Workspace],
) -> list[Workspace]:
    """Make the new output the one that readers get, and return the workspaces that it outdates.

    Where nothing tells whether an `older` run is alive, it is taken to be dead, or overtaken.
    """
    while True:
        with workspace.claim(target, expired):
            workspace.require_intact()
            if not Switch.find(target):
                require_replaceable(target, overwrite)  # another run may have finished meanwhile
                if not _swap(workspace.output, target):
                    Switch.commit(target, workspace)
                overtaken = [other for other in older if other.has_ended() is not False]
                for other in overtaken:
                    with suppress(OSError):
                        other.revoke()
                return overtaken
        _finish_switch(target)


def _swap(folder: Location, target: Location) -> bool:
    """Put `folder` in the place of `target` in one step, if the file system can."""
    if not target.renames_atomically:
        return False
    if target.names():
        return folder.exchange(target)
    folder.rename(target)
    return True


def _finish_switch(target: Location) -> None:
    if not (switch := Switch.find(target)):
        return
    try:
        switch.finish()
    except OSError as error:
        raise HiersparkError(
            f"The new files of {target} could not all be moved into place: {error}\nhierspark "
            f"reads the new output meanwhile, from {switch.staged}. The next job with "
            "this --output finishes the move."
        ) from error


def _give_up(staging: Staging, workspace: Workspace, error: BaseException) -> None:
    """Remove the workspace of a failed run, but for the steps that another can resume."""
    if workspace == _committed(staging.target):
        return
    try:
        if isinstance(error, Exception):
            workspace.require_intact()  # which explains whatever else went wrong
    except HiersparkError:
        workspace.remove()
        raise
    if not staging.finished:
        workspace.remove()
        return
    for name in set(staging.folder.names() or []) - set(staging.finished):
        (staging.folder / name).delete()
    workspace.abandon()


def _remove(target: Location, workspaces: list[Workspace]) -> None:
    with suppress(OSError):
        committed = _committed(target)
        for workspace in workspaces:
            if workspace != committed:
                workspace.remove()


def _committed(target: Location) -> Workspace | None:
    """The workspace that holds part of the published output, and so must not be removed."""
    switch = Switch.find(target)
    return switch.workspace if switch else None
