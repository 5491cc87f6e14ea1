"""What a job tells the command line."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """A few lines for the user, and whether every quality gate passed."""

    summary: str
    passed: bool = True
