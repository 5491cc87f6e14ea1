"""The exceptions and warnings that hierspark raises, and helpers for writing their messages."""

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
    """The base of every error that hierspark raises on purpose.

    It is raised itself when the input was valid but the work failed, as on a full disk. A job then
    exits with code 1.

    Parameters
    ----------
    *args : object
        The message. Passwords and tokens in its URLs are replaced with `***`.

    Examples
    --------
    >>> import hierspark
    >>> try:
    ...     hierspark.load_model("no-such-folder")
    ... except hierspark.HiersparkError as error:
    ...     print(type(error).__name__)
    InputError
    """


class InputError(HiersparkError, ValueError):
    """An error in the data or the options. The message names the cause and the remedy.

    It is also a `ValueError`. A job exits with code 2.

    Parameters
    ----------
    *args : object
        The message. Passwords and tokens in its URLs are replaced with `***`.

    Examples
    --------
    >>> import hierspark
    >>> try:
    ...     hierspark.load_icd10(chapters=[23])
    ... except hierspark.InputError as error:
    ...     print(error)
    `chapters` must list numbers from 1 to 22, not [23].
    """


class HiersparkWarning(_UserMessage, UserWarning):
    """A warning that something was assumed or skipped, or that a result may be unreliable.

    Parameters
    ----------
    *args : object
        The message. Passwords and tokens in its URLs are replaced with `***`.

    Examples
    --------
    Turn these warnings into errors, here for a label that matches a node only if case is ignored:

    >>> import warnings
    >>> import hierspark
    >>> from hierspark.metrics import accuracy
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", hierspark.HiersparkWarning)
    ...     accuracy(["TEA", "jam"], ["tea", "jam"], taxonomy)
    Traceback (most recent call last):
    hierspark.errors.HiersparkWarning: ...
    """


def format_values(values: Iterable[object], limit: int = 5) -> str:
    """Quote up to `limit` values for a message, followed by `...` if there are more."""
    quoted = [repr(value) for value in islice(values, limit + 1)]
    return ", ".join(quoted[:limit]) + (", ..." if len(quoted) > limit else "")


def describe(error: BaseException) -> str:
    """Return the first line of a library's error, without secrets or Spark's plan and stack."""
    text = str(getattr(error, "java_exception", error))
    lines = redact(text, find_secrets(text)).strip().splitlines()
    return lines[0][:_MAX_CAUSE_LENGTH] if lines else type(error).__name__
