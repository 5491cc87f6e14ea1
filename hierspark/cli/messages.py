"""Printing a job's progress and warnings on stderr, without the secrets in its URLs.

Both context managers read the set `secrets` whenever they print, so the caller can add to it later.
"""

import logging
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hierspark.errors import HiersparkWarning
from hierspark.redaction import redact
from hierspark.report.progress import log


@contextmanager
def messages_on_stderr(secrets: set[str]) -> Iterator[None]:
    """Print hierspark's progress, and print each of its warnings once, as a plain line."""
    show_as_usual = warnings.showwarning
    shown: set[str] = set()

    def show_warning(message: Any, category: type[Warning], *place: Any) -> None:
        text = str(message)
        if not issubclass(category, HiersparkWarning):
            redacted = redact(text, secrets)
            show_as_usual(message if redacted == text else redacted, category, *place)
        elif text not in shown:  # the steps of a run read the same rows, and warn alike
            shown.add(text)
            log.warning("warning: %s", text)

    handler = logging.StreamHandler(sys.stderr)
    old_level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning  # type: ignore[assignment]
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(old_level)


@contextmanager
def redacted_logs(secrets: set[str]) -> Iterator[None]:
    """Hide secrets in the records of every logger, including those of libraries."""
    make_record = logging.getLogRecordFactory()

    def make_redacted_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        try:
            message = record.getMessage()
        except Exception:  # a library's bad format string must not end the job
            message = f"{record.msg} {record.args}"
        if record.exc_info:
            message += "\n" + "".join(traceback.format_exception(*record.exc_info)).rstrip()
        if (redacted := redact(message, secrets)) != message:
            record.msg, record.args, record.exc_info = redacted, (), None
        return record

    logging.setLogRecordFactory(make_redacted_record)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)
