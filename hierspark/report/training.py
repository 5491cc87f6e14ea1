"""The text summary of a training run, for a terminal or a log."""

from typing import Any

from hierspark.report.terminal import cell


def summarise_training(summary: dict[str, Any]) -> str:
    """Format a line for each number or text in a model's summary, and then its `notes`."""
    lines = [
        f"  {name.replace('_', ' '):<24}{cell(value)}"
        for name, value in summary.items()
        if isinstance(value, int | float | str)
    ]
    return "\n".join([*lines, *summary.get("notes", [])])
