"""Formatting values and tables for a terminal."""

from collections.abc import Sequence
from numbers import Integral, Real


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Lay out a table in aligned columns: numbers to the right, and text to the left."""
    is_numeric = [any(isinstance(row[k], Real) for row in rows) for k in range(len(header))]
    lines = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            text.rjust(width) if align_right else text.ljust(width)
            for text, width, align_right in zip(line, widths, is_numeric, strict=True)
        ).rstrip()
        for line in lines
    )


def cell(value: object) -> str:
    """Format one value on one line. None and NaN are `-`, and control characters become spaces."""
    if value is None or value != value:
        return "-"
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:.3f}"
    return "".join(character if character.isprintable() else " " for character in str(value))
