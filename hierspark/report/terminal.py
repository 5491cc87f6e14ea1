"""Tables for a terminal."""

from collections.abc import Sequence
from numbers import Integral, Real


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns: numbers to the right, text to the left."""
    is_number = [any(isinstance(row[at], Real) for row in rows) for at in range(len(header))]
    lines = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(line, widths, is_number, strict=True)
        ).rstrip()
        for line in lines
    )


def cell(value: object) -> str:
    """One value on one line. Control characters in users' text do not reach the terminal."""
    if value is None or value != value:
        return "-"
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:.3f}"
    return "".join(character if character.isprintable() else " " for character in str(value))
