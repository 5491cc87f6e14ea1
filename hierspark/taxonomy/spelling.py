"""How a value of any type is written as a node id."""

import unicodedata
from numbers import Real

MEMBER_SEPARATOR = "\x1f"  # between the members of a label set
NULL_WORDS = ("null", "none", "nil", "na", "n/a", "#n/a", "nan", "<na>", "\\n", "-")  # in exports
MALFORMED = (
    "(broken row) "  # starts what stands for the label of a row that does not fit its header
)


def spell(value: object) -> str | None:
    """The text of a label: 123.0 is ``"123"``, and a null or NaN is None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real):
        if value != value:
            return None
        if float(value).is_integer():
            return str(int(value))  # type: ignore[call-overload]
    return str(value)


def fold(text: str) -> str:
    """`text` without differences of letter case, outer spaces or Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold().strip()
