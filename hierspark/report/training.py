"""A training summary in a few lines of text."""

from typing import Any

from hierspark.report.terminal import cell


def summarise_training(summary: dict[str, Any]) -> str:
    """Each fact that has a value, then each note."""
    facts = {name: value for name, value in summary.items() if isinstance(value, int | float | str)}
    lines = [f"  {name.replace('_', ' '):<24}{cell(value)}" for name, value in facts.items()]
    return "\n".join([*lines, *summary.get("notes", [])])
