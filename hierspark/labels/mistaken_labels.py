"""Recognising labels that were saved in a form that would be misread, and naming the remedy."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError, format_values
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, plain_decimal

_BIT = "(0|1|true|false)"
_INDICATOR_VECTOR = f"(?i)^{_BIT}({MEMBER_SEPARATOR}{_BIT})+$"
_SET_SEPARATORS = (",", ";", "|", "@", "\n", " ")
# A list as Python, NumPy, JSON or R prints it. It is read with any --label-separator.
_PRINTED_LIST = re.compile(r"""\s*(c\(|[\[({])\s*["'].*["'],?\s*[\])}]\s*""", re.DOTALL)
_MAX_LABEL_CHARACTERS = 10_000


def refuse_indicator_vectors(labels: pa.Array, what: str) -> None:
    """Refuse raw labels that are all 0/1 vectors of one length, as they name no nodes.

    Where nodes are called 0 and 1, each vector would pass for the set of those two. `what` is the
    subject of the message, such as "The labels".
    """
    labels = labels.drop_null()
    for tested in (labels[:1], labels):  # the first label usually settles it
        if not pc.all(pc.match_substring_regex(tested, _INDICATOR_VECTOR)).as_py():
            return
    lengths = pc.unique(pc.count_substring(labels, MEMBER_SEPARATOR)).to_pylist()
    is_one_pair = lengths == [1] and pc.count_distinct(labels).as_py() == 1  # the set of 0 and 1
    if len(lengths) == 1 and not is_one_pair:
        members = labels[0].as_py().split(MEMBER_SEPARATOR)
        shown = ", ".join(members[:8]) + (", ..." if len(members) > 8 else "")
        raise InputError(
            f"{what} are 0/1 indicator vectors, such as [{shown}]. Give each row the ids of its "
            "nodes instead, as MultiLabelBinarizer.inverse_transform returns them."
        )


def ambiguous_numbers(taxonomy: Taxonomy) -> dict[str, list[str]]:
    """Return the ids and aliases that differ only in trailing zeros, by the number they become.

    The text "10.2" is one id, but the number 10.2 may have been "10.20".
    """
    ids = pa.array([*taxonomy.ids, *taxonomy.aliases], pa.string())
    padded = defaultdict(list)
    for node in ids.filter(pc.match_substring_regex(ids, r"^\d+\.\d*0$")).to_pylist():
        padded[plain_decimal(node) or ""].append(node)
    return {
        number: [number, *nodes]
        for number, nodes in padded.items()
        if number in taxonomy or number in taxonomy.aliases
    }


def refuse_ambiguous_numbers(
    numbers: Iterable[str | None], ambiguous: dict[str, list[str]], what: str
) -> None:
    """Refuse labels that were stored as `numbers`, if one is among the `ambiguous_numbers`."""
    for number in numbers:
        if number in ambiguous:
            raise InputError(
                f"{what} holds labels as numbers, and {number} fits the ids "
                f"{format_values(ambiguous[number])}. Store them as text: in quotes in JSON, with "
                "dtype=str in pandas, or in cells formatted as Text."
            )


def set_hint(matcher: LabelMatcher, labels: Iterable[str | None]) -> str:
    """Return a line that names `--label-separator` if an unknown label is a set, or else ""."""
    for label in labels:
        if separator := _separator_of(matcher, (label or "")[:_MAX_LABEL_CHARACTERS]):
            shown = r"$'\n'" if separator == "\n" else repr(separator)
            return (
                f"\n{(label or '')[:80]!r} looks like a set of labels. Make the labels arrays, or "
                f"pass --label-separator {shown}."
            )
    return ""


def _separator_of(matcher: LabelMatcher, label: str) -> str | None:
    """Find a separator at which `label` divides into nodes."""
    if _PRINTED_LIST.fullmatch(label):
        return ","
    for separator in _SET_SEPARATORS:
        members = list(filter(None, map(str.strip, label.strip("[]{} ").split(separator))))
        if len(members) > 1 and NO_NODE not in matcher.match(members).nodes:
            return separator
    return None
