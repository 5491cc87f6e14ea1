"""What a finished job reports to the command line."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """The result of a job or step that ran to its end.

    Attributes
    ----------
    summary : str
        A few lines for the user.
    passed : bool
        Whether every quality gate passed.
    failures : tuple of str
        A message for each thing that could not be recorded after the output was published, such as
        a catalog table or an MLflow run.
    """

    summary: str
    passed: bool = True
    failures: tuple[str, ...] = ()


def describe_failures(failures: Iterable[str]) -> str:
    """Join the messages of `Outcome.failures` into one error message."""
    return "\n  ".join(["The output is published, but not all was recorded.", *failures])
