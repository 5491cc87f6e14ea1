"""The exceptions and warnings that hierspark raises."""

from collections.abc import Iterable
from itertools import islice


class HiersparkError(Exception):
    """The base of every error that hierspark raises on purpose."""


class InputError(HiersparkError, ValueError):
    """Bad input or usage. The message names the cause and the remedy; jobs exit with 2."""


class HiersparkWarning(UserWarning):
    """Something was assumed, skipped or is less reliable than it looks."""


def examples(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted for a message."""
    first = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")
