"""The text form of labels and ids, which hierspark always compares as strings."""

import re
import unicodedata
from numbers import Real

# Joins the members of a label set, or of any list, into one string.
MEMBER_SEPARATOR = "\x1f"
# What databases and spreadsheets export for a missing value, in lower case.
NULL_WORDS = ("null", "none", "nil", "na", "n/a", "#n/a", "nan", "<na>", "\\n", "-")
# Starts the placeholder label of an input row that does not fit its header.
MALFORMED = "(broken row) "
_DECIMAL = re.compile(r"0*([0-9]+)\.([0-9]+)")


def spell(value: object) -> str | None:
    """Convert a value to label text: 123.0 gives "123", True gives "true", and NaN gives None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real):
        if value != value:  # NaN
            return None
        if float(value).is_integer():
            return str(int(value))  # type: ignore[call-overload]
    return str(value)


def plain_decimal(text: str) -> str | None:
    """Spell a code such as "06.10" as the number that it becomes, "6.1". Other text gives None."""
    digits = _DECIMAL.fullmatch(text)
    return f"{digits[1]}.{digits[2].rstrip('0')}".rstrip(".") if digits else None


def fold(text: str) -> str:
    """Normalise the letter case, outer spaces and Unicode form of a text, for loose comparison."""
    return unicodedata.normalize("NFKC", text).casefold().strip()
