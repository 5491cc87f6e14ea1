"""From any source to a checked taxonomy, with all its problems reported at once."""

from __future__ import annotations

import logging
import os
import warnings
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import HiersparkWarning, InputError
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.limits import MAX_DEPTH, MAX_EDGES, MAX_NODES, require_within
from hierspark.taxonomy.readers.delimited import decode
from hierspark.taxonomy.readers.detection import PARQUET, parquet_table, read_content
from hierspark.taxonomy.readers.files import local_path, read_file, unpacked
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.table_formats import read_local_table
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid, grids_under
from hierspark.taxonomy.spelling import spell

_MAX_ERRORS_SHOWN = 30


@dataclass(frozen=True)
class Reading:
    """A taxonomy, how its source was read, and what was doubtful there."""

    taxonomy: Taxonomy
    read_as: str
    cautions: list[str]

    def told(self) -> Taxonomy:
        """The taxonomy, once the user has been told the rest."""
        logging.getLogger("hierspark").info(
            f"The taxonomy has {len(self.taxonomy):,} nodes, read as {self.read_as}."
        )
        for caution in self.cautions:
            warnings.warn(caution, HiersparkWarning, stacklevel=3)
        return self.taxonomy


def read(source: Any, options: TaxonomyOptions) -> Reading:
    """From a path, a ``table:NAME``, bytes, or a Spark, pandas or Arrow table."""
    name = _name(source)
    try:
        draft = read_content(_fetch(source, options), name, options)
    except UnicodeEncodeError as error:
        raise InputError(f"{name} escapes half of a Unicode character. Export it again.") from error
    if options.names is not None:
        draft.name(*_read_names(options.names))
    return checked(draft, name)


def checked(draft: ParsedEdges, source: str) -> Reading:
    """Build the taxonomy, or raise one error that lists everything wrong with it."""
    require_within(len(draft.children), MAX_EDGES, "edges")
    if len(draft.children) > MAX_NODES:
        require_within(pc.count_distinct(draft.children).as_py(), MAX_NODES, "nodes")
    errors, taxonomy = list(draft.errors), None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HiersparkWarning)
        try:
            taxonomy = Taxonomy.from_arrow(draft.children, draft.parents, {})
        except InputError as error:
            errors += str(error).split("\n") if len(draft.children) or not errors else []
    nodes = pc.unique(draft.children).to_numpy(False) if taxonomy is None else taxonomy.ids
    names = draft.names_of(nodes)
    cautions = draft.cautions + [str(each.message) for each in caught]
    if errors or taxonomy is None:
        raise InputError(_report(source, draft.read_as, errors, cautions))
    require_within(int(taxonomy.depth.max()), MAX_DEPTH, "levels")
    taxonomy = replace(taxonomy, names=names, aliases=draft.aliases)
    return Reading(taxonomy, draft.read_as, cautions)


def fetch_table(source: str) -> str | pa.Table:
    """A table about a taxonomy, from any place that a taxonomy may be in: as text, or as Arrow."""
    content = _fetch(source, TaxonomyOptions())
    if isinstance(content, bytes) and content.startswith(PARQUET):
        return parquet_table(content, source)
    return decode(unpacked(content, source)) if isinstance(content, bytes) else content


def needs_spark(source: str) -> bool:
    """Whether only Spark could read `source`: it is a table, or nothing on this machine."""
    return not os.path.exists(local_path(source))


def _report(source: str, read_as: str, errors: list[str], cautions: list[str]) -> str:
    hidden = len(errors) - _MAX_ERRORS_SHOWN
    if hidden > 1:  # cycles come last, and should not be hidden
        errors = [*errors[:20], f"... and {hidden:,} more.", *errors[20 + hidden :]]
    listed = [*errors, *(f"(a warning) {each}" for each in cautions)]
    return "\n  ".join([f"{source}, read as {read_as}, has problems:", *listed])


def _name(source: Any) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The taxonomy"


def _fetch(source: Any, options: TaxonomyOptions) -> bytes | pa.Table:
    if isinstance(source, bytes | pa.Table):
        return source
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        return _from_pandas(source)
    if isinstance(source, str | os.PathLike):
        source = os.fspath(source)
        if not needs_spark(source):
            if (table := read_local_table(local_path(source))) is not None:
                return table
            return _read_folder(source) if local_path(source).is_dir() else read_file(source)
    elif not hasattr(source, "mapInArrow"):
        raise InputError(
            f"A taxonomy is read from a path, bytes or a DataFrame, not {type(source).__name__}. "
            "For pairs of child and parent, use Taxonomy.from_edges()."
        )
    # The one call from here to a layer that may use Spark, and only for what needs it.
    return import_module("hierspark.pipeline.fetching").fetch(source, options)


def _from_pandas(frame: Any) -> pa.Table:
    """Column by column, since pandas lets one mix numbers and text."""

    def column(values: Any) -> pa.Array:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            return pa.array(
                map(spell, values.astype(object).where(values.notna(), None)), pa.string()
            )

    return pa.table([column(each) for _, each in frame.items()], list(map(str, frame.columns)))


def _read_folder(source: str) -> bytes | pa.Table:
    """As Spark writes a table: parts of Parquet, or one part of anything."""
    files = sorted(f for f in local_path(source).iterdir() if not f.name.startswith(("_", ".")))
    parts = [
        read_file(file) for file in files[: 2 if len(files) > 10_000 else None] if file.is_file()
    ]
    if len(files) == len(parts) == 1:
        return parts[0]
    if parts and len(parts) == len(files) and all(part.startswith(PARQUET) for part in parts):
        tables = [parquet_table(part, source) for part in parts]
        if all(table.schema.equals(tables[0].schema) for table in tables):
            return pa.concat_tables(tables)
    raise InputError(
        f"{source} is a folder, and not of one Parquet table. Pass the taxonomy's file."
    )


def _read_names(source: str) -> tuple[pa.Array, pa.Array]:
    content = fetch_table(source)

    def is_header(cells: Any) -> bool:
        return bool(headers.ids(cells) and set(headers.names(cells)) - {headers.ids(cells)[0]})

    if isinstance(content, pa.Table):
        grid = Grid.of_arrow(source, content) if is_header(content.column_names) else None
    else:
        grid = next(grids_under(content, source, is_header), None)
    if grid is None:
        raise InputError(f"{source} has no header that names its columns. Add the line: node,name")
    if overflows := grid.overflows():
        raise InputError(f"{source}, {overflows[0]}")
    node = headers.ids(grid.header)[0]
    name = next(at for at in headers.names(grid.header) if at != node)
    return grid.column(node), grid.column(name)
