"""The text summary of a training run, for a terminal or a log."""

import textwrap
from typing import Any

from hierspark.report.terminal import cell, format_table


def summarise_training(summary: dict[str, Any]) -> str:
    """Format a line for each number or text in a model's summary, then its tables and `notes`."""
    lines = [
        f"  {name.replace('_', ' '):<24}{cell(value)}"
        for name, value in summary.items()
        if isinstance(value, int | float | str)
    ]
    if blocks := summary.get("blocks"):
        table = format_table(list(blocks[0]), [list(block.values()) for block in blocks])
        lines += ["  the weight of each block of features:", textwrap.indent(table, "    ")]
    if levels := summary.get("held_out_by_level"):
        header = ["level", "rows", "log_loss", "calibration_error"]
        table = format_table(header, [[level[name] for name in header] for level in levels])
        lines += ["  on the held-out rows:", textwrap.indent(table, "    ")]
    return "\n".join([*lines, *summary.get("notes", [])])
