"""Telling why Spark failed, from the error classes and the Java causes of its exceptions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from py4j.protocol import Py4JError

from hierspark.errors import HiersparkError, InputError
from hierspark.features.text_limits import TEXT_TOO_LONG

_MAX_CAUSES = 30  # Java lets causes form a cycle
_MAX_QUOTED_CHARACTERS = 400
_CAUSED_BY = re.compile(r"^Caused by: ([\w.$]+)(?:: )?(.*)$", re.MULTILINE)
_TASK_ERROR = re.compile(r"^\s*hierspark\.errors\.(InputError|HiersparkError): (.*)$", re.MULTILINE)
_FULL = "No space left on device|Disk quota exceeded"
_PATH = r"(?:\b[a-z][\w+.-]*:)?/"
_PATH_PATTERNS = (
    rf"(?:{_FULL}): '(.+)'",  # Python
    rf"local file '(.+?)'.*(?:{_FULL})",  # Arrow
    rf"({_PATH}.+) \((?:{_FULL})\)",  # Java
    rf"^({_PATH}.+): (?:{_FULL})",
    rf"while writing rows to ({_PATH}\S+?)\.?(?:\s|$)",  # TASK_WRITE_FAILED
)


@dataclass(frozen=True)
class Cause:
    """One exception in a chain of causes.

    Attributes
    ----------
    exception : str
        Its Java or Python class, without the package.
    condition : str or None
        Spark's error class, such as ``FAILED_READ_FILE.FILE_NOT_EXIST``.
    message : str
        Its own text.
    """

    exception: str
    condition: str | None
    message: str

    def is_a(self, *names: str) -> bool:
        """Return whether `names` has its exception, its error class, or that class's parent."""
        condition = self.condition or ""
        return bool({self.exception, condition, condition.partition(".")[0]} & set(names))

    def says(self, start: str) -> bool:
        """Return whether it has no error class, and its message matches the pattern `start`."""
        return self.condition is None and bool(re.match(start, self.message))

    @property
    def summary(self) -> str:
        """The first line of the message."""
        return self.message.strip().partition("\n")[0][:_MAX_QUOTED_CHARACTERS]


def causes(error: BaseException) -> list[Cause]:
    """List the error and its Java causes, outermost first."""
    # Spark 3.5 calls the Java exception `origin` or `_origin`, depending on the vendor.
    for name in ("java_exception", "_origin", "origin"):
        if (throwable := getattr(error, name, None)) is not None:
            with suppress(Py4JError, OSError):  # the JVM may be gone
                return list(_java_causes(throwable))
    # Connect and Python workers send the causes only as a stack trace.
    text = str(error)
    trace = error.getStackTrace() if hasattr(error, "getStackTrace") else None
    own = _cause(type(error).__name__, _condition(error), text.partition("\nJVM stacktrace:")[0])
    inner = _CAUSED_BY.findall(trace or text)
    return [own, *(_cause(exception, None, message) for exception, message in inner)]


def is_caused_by(error: BaseException, *names: str) -> bool:
    """Return whether the error or a cause of it is one of these error classes or exceptions."""
    return any(cause.is_a(*names) for cause in causes(error))


def is_lost_checkpoint(error: BaseException) -> bool:
    """Return whether an executor was lost with a block of a local checkpoint."""
    return any(
        cause.is_a("CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND")
        or cause.says(r".*Checkpoint block \S+ not found")
        for cause in causes(error)
    )


def explain(error: Exception, is_reading: bool = False) -> HiersparkError | None:
    """Return the error to raise in place of Spark's, or None if there is no remedy to offer.

    Parameters
    ----------
    error : Exception
        What a Spark call raised.
    is_reading : bool
        Whether the call only opened an input, so that any missing file is one of that input.
    """
    # A traceback starts with the causes, so the error that the task raised comes last.
    if raised := _TASK_ERROR.findall(str(error)):
        kind, message = raised[-1]
        return (InputError if kind == "InputError" else HiersparkError)(message)
    chain = causes(error)
    return _bad_rows(chain) or _full_disk(chain) or _unreadable_file(chain, is_reading)


def _bad_rows(chain: list[Cause]) -> InputError | None:
    """Explain a malformed row, too long a text, or a ``--where`` that fails on some row."""
    for cause in chain:
        if too_long := re.search(rf"--text-col .* {TEXT_TOO_LONG} .*\d\.", cause.message):
            return InputError(too_long[0])
        if cause.says("CSV header does not conform|Number of column in CSV header"):
            remedy = "The CSV files have different headers. Pass each as its own --input."
        elif cause.is_a("MALFORMED_RECORD_IN_PARSING") or cause.says("Malformed records are"):
            remedy = (
                "A row does not fit its file's columns. Check the quotes and separators. JSON "
                "Lines needs one record on each line, with no comment or trailing comma."
            )
        elif cause.is_a("CAST_INVALID_INPUT", "DIVIDE_BY_ZERO", "REMAINDER_BY_ZERO"):
            remedy = "--where fails on some row. Use try_cast or try_divide."
        else:
            continue
        return InputError(f"{remedy} Spark says: {cause.summary}")
    return None


def _full_disk(chain: list[Cause]) -> HiersparkError | None:
    """Explain a full disk. Java has no exception for it, so only the system's words tell."""
    text = "\n".join(cause.message for cause in chain)
    if not (reason := re.search(_FULL, text)):
        return None
    paths = (re.search(pattern, text, re.MULTILINE) for pattern in _PATH_PATTERNS)
    place = next((f" at {path[1]}" for path in paths if path), "")
    return HiersparkError(
        f"A disk is full{place} ({reason[0]}). Free some space for --output and for Spark's "
        "working files (spark.local.dir), or move them to a larger disk."
    )


def _unreadable_file(chain: list[Cause], is_reading: bool) -> InputError | None:
    """Explain an input file that is forbidden, missing, of another type or damaged."""

    def has(*names: str) -> bool:
        return any(cause.is_a(*names) for cause in chain)

    root = chain[-1]
    is_not_parquet = root.says(".* is not a Parquet file")
    has_failed = is_not_parquet or has(
        "FAILED_READ_FILE", "CANNOT_READ_FILE_FOOTER", "SparkFileNotFoundException"
    )
    if not (has_failed or is_reading):
        return None
    named = (re.search(r"while reading file (.+?)\.(?:\s|$)", cause.message) for cause in chain)
    path = next((unquote(match[1]) for match in named if match), None)
    file = f"the file {path}" if path else "a file of the input"
    if has("AccessDeniedException", "AccessControlException") or root.says(".*Permission denied"):
        problem = f"Spark may not read {file}. Give the driver and the executors access to it."
    elif has(
        "FAILED_READ_FILE.FILE_NOT_EXIST", "FileNotFoundException", "SparkFileNotFoundException"
    ):
        problem = (
            f"The executors cannot see {file}, or it was removed meanwhile. Put the input on "
            "storage that all executors share, and leave it unchanged while the job runs."
        )
    elif not has_failed or has("OutOfMemoryError"):
        return None
    elif has("SchemaColumnConvertNotSupportedException"):
        problem = f"A column of {file} has another type than in the rest. Write them alike."
    else:
        problem = f"A file of the input is damaged{f': {path}' if path else ''}. Write it again."
    return InputError(f"{problem} Spark says: {root.summary}")


def _java_causes(throwable: Any) -> Iterator[Cause]:
    for _ in range(_MAX_CAUSES):
        exception = throwable.getClass().getName()
        yield _cause(exception, _condition(throwable), throwable.getMessage() or "")
        if (throwable := throwable.getCause()) is None:
            return


def _condition(error: Any) -> str | None:
    """Return Spark's error class of a Python or Java exception, if it has one."""
    for method in ("getCondition", "getErrorClass"):  # the name since Spark 4, and before
        with suppress(AttributeError, Py4JError):
            return getattr(error, method)()
    return None


def _cause(exception: str, condition: str | None, message: str) -> Cause:
    """Build a `Cause`. A stack trace has the error class only at the start of the message."""
    if condition is None and (prefix := re.match(r"\[([A-Z][A-Z\d_.]+)\]", message)):
        condition = prefix[1]
    if condition and condition.startswith("_LEGACY"):  # numbered, and not kept between versions
        condition = None
    return Cause(exception.rpartition(".")[2], condition, message)
