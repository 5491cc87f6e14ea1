"""Encoding tables as compact JSON that is safe inside a `<script>` element."""

import json
import math
from typing import Any

import pandas as pd

_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def to_json(value: object) -> str:
    """Encode a value as ASCII without `<`, so no text can close the element or open a comment."""
    return _ENCODER.encode(value).replace("<", "\\u003c")


def encode_columns(table: pd.DataFrame, max_length: int = 200) -> dict[str, list[Any]]:
    """Convert each column to a list of values that JSON can hold.

    Floats keep seven digits, or become None if not finite. Text is cut to `max_length` characters.
    """
    return {name: [_encode(value, max_length) for value in table[name].tolist()] for name in table}


def _encode(value: Any, max_length: int) -> Any:
    if isinstance(value, str):
        # Both ends stay, because long ids often differ only at one of them.
        half = max_length // 2
        return value if len(value) <= max_length else f"{value[:half]}…{value[1 - half :]}"
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    if pd.api.types.is_list_like(value):
        return [_encode(item, max_length) for item in value]
    return None if pd.isna(value) else value
