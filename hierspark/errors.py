"""The exceptions and warnings that hierspark raises."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from itertools import islice

from hierspark.redaction import find_secrets, redact

_MAX_CAUSE_LENGTH = 600

# Messages are written with command-line flags. Within a call from Python or MLlib, this holds the
# function that turns them into that caller's names. `hierspark.options.naming` sets it.
flag_renamer: ContextVar[Callable[[str], str]] = ContextVar("flag_renamer")


def for_user(message: str) -> str:
    """Remove the secrets of URLs from a message, and name its options as the caller does."""
    return flag_renamer.get(str)(redact(message, find_secrets(message)))


class _UserMessage(Exception):
    """An exception whose message has passed through `for_user`."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(for_user(arg) if isinstance(arg, str) else arg for arg in args))


class HiersparkError(_UserMessage):
    """The base of every error that hierspark raises on purpose."""


class InputError(HiersparkError, ValueError):
    """Bad input or usage. The message names the cause and the remedy; jobs exit with 2."""


class HiersparkWarning(_UserMessage, UserWarning):
    """Something was assumed, skipped or is less reliable than it looks."""


def format_values(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted for a message."""
    first = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def describe(error: BaseException) -> str:
    """What a library's error says, on one line and without the stack that Spark appends."""
    text = str(getattr(error, "java_exception", error))
    lines = redact(text, find_secrets(text)).strip().splitlines()
    return lines[0][:_MAX_CAUSE_LENGTH] if lines else type(error).__name__
