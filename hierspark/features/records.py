"""Finding a model's column, such as `offer.title`, inside rows that are nested records."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def has_field(keys: Collection[Any], name: str) -> bool:
    """Return whether `keys` has the column `name`, or one in which it may lie."""
    return name in keys or any(name.startswith(f"{key}.") for key in keys)


def field_value(record: Any, name: str) -> Any:
    """Return the value at `name`, or None. Through lists of records it is one flat list."""
    record = record.asDict() if hasattr(type(record), "asDict") else record  # a Spark Row
    if isinstance(record, list | np.ndarray):
        values = (field_value(member, name) for member in record)
        return [item for value in values for item in (value if _is_list(value) else [value])]
    if not isinstance(record, Mapping | pd.Series):
        return None
    if name in record:
        return record[name]
    outer = [key for key in dict(record) if name.startswith(f"{key}.")]
    values = (field_value(record[key], name.removeprefix(f"{key}.")) for key in outer)
    return next((value for value in values if value is not None), None)


def with_fields(table: pd.DataFrame, names: Sequence[str], is_text: bool) -> pd.DataFrame:
    """Give each of `names` that lies inside another column its own. Join lists of texts."""
    for name in names:
        if name not in table and has_field(table.columns, name):
            outer = table[[key for key in table if has_field([key], name)]]
            values = [field_value(record, name) for record in outer.to_dict("records")]
            table = table.assign(**{name: pd.Series(values, table.index, object)})
        if is_text and list(table).count(name) == 1 and any(map(_is_list, table[name])):
            table = table.assign(**{name: table[name].map(joined_lines)})
    return table


def _is_list(value: Any) -> bool:
    return isinstance(value, list | np.ndarray)


def joined_lines(value: Any) -> Any:
    """Join a list of texts by line feeds, as the jobs do."""
    is_texts = _is_list(value) and all(isinstance(text, str | None) for text in value)
    return "\n".join(text for text in value if text is not None) if is_texts else value
