"""The entry point of the readers: fetch a source, parse it, and check the result.

All the problems of a source are reported in one error. A *caution* is the text of a warning about
something that was guessed or looks wrong.
"""

from __future__ import annotations

import logging
import os
import warnings
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import HiersparkWarning, InputError, for_user
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.limits import MAX_DEPTH, MAX_EDGES, MAX_NODES, require_within
from hierspark.taxonomy.node_texts import NodeTexts
from hierspark.taxonomy.readers import ncbi
from hierspark.taxonomy.readers.containers import PARQUET, open_content, read_parquet
from hierspark.taxonomy.readers.detection import read_content
from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.files import local_path, read_file, unpacked
from hierspark.taxonomy.readers.names_file import add_names_from, has_languages, open_names
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.table_formats import read_local_table
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.workbook import Workbook
from hierspark.taxonomy.readers.text import Text
from hierspark.taxonomy.spelling import spell

_MAX_ERRORS_SHOWN = 30
_MAX_PARTS = 10_000  # of a Parquet folder


@dataclass(frozen=True)
class Reading:
    """A taxonomy that has been read, with what the user should be told about it.

    Attributes
    ----------
    taxonomy : Taxonomy
    read_as : str
        A description of the detected format, which can follow the words "read as".
    cautions : list of str
        The warnings, which have not been issued yet.
    """

    taxonomy: Taxonomy
    read_as: str
    cautions: list[str]

    def told(self, stacklevel: int = 3) -> Taxonomy:
        """Log how the source was read, issue the warnings, and return the taxonomy."""
        logging.getLogger("hierspark").info(
            for_user(f"The taxonomy has {len(self.taxonomy):,} nodes, read as {self.read_as}.")
        )
        for caution in self.cautions:
            warnings.warn(caution, HiersparkWarning, stacklevel=stacklevel)
        return self.taxonomy


def read(source: Any, options: TaxonomyOptions, is_strict: bool = True) -> Reading:
    """Read a taxonomy in any format.

    Parameters
    ----------
    source : str, path, bytes or table
        A path, `table:NAME`, the bytes of a file, or a Spark, pandas or Arrow table.
    options : TaxonomyOptions
        The user's overrides of format detection.
    is_strict : bool
        Whether to refuse an option that the source's format has no use for.
    """
    name = _source_name(source)
    names = None
    names_options = TaxonomyOptions(encoding=options.encoding)
    if options.names is not None:
        names = open_names(open_source(options.names, options.names, names_options))
        if has_languages(names):  # then the language chooses among its columns
            names_options = TaxonomyOptions(taxonomy_language=options.taxonomy_language)
            options = replace(options, taxonomy_language=None)
    try:
        parsed = read_content(open_source(source, name, options), options, is_strict)
    except UnicodeEncodeError as error:
        raise InputError(f"{name} escapes half of a Unicode character. Export it again.") from error
    if names is not None:
        add_names_from(names, parsed, names_options)
    return checked(parsed, name)


def checked(parsed: ParsedEdges, source: str) -> Reading:
    """Build a taxonomy from parsed edges, or raise one `InputError` that lists all their problems.

    `source` names the origin of the edges in that message.
    """
    require_within(len(parsed.children), MAX_EDGES, "edges")
    if len(parsed.children) > MAX_NODES:
        require_within(pc.count_distinct(parsed.children).as_py(), MAX_NODES, "nodes")
    errors = list(parsed.errors)
    taxonomy = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HiersparkWarning)
        try:
            taxonomy = Taxonomy.from_arrow(parsed.children, parsed.parents, {})
        except InputError as error:
            if len(parsed.children) or not errors:  # else the other errors explain "no nodes"
                errors += str(error).split("\n")
    nodes = pc.unique(parsed.children).to_numpy(False) if taxonomy is None else taxonomy.ids
    names = parsed.resolve_names(nodes)
    cautions = parsed.cautions + [str(warning.message) for warning in caught]
    if errors or taxonomy is None:
        raise InputError(_format_problems(source, parsed.read_as, errors, cautions))
    require_within(int(taxonomy.depth.max()), MAX_DEPTH, "levels")
    taxonomy = replace(
        taxonomy,
        names=names,
        aliases=parsed.aliases,
        unusable_ids=parsed.unusable_ids,
        descriptions=NodeTexts(parsed.description_tables, taxonomy.ids),
        synonyms=NodeTexts(parsed.synonym_tables, taxonomy.ids),
    )
    return Reading(taxonomy, parsed.read_as, cautions)


def open_source(
    source: Any, name: str, options: TaxonomyOptions
) -> Text | Grid | Workbook | ncbi.Dump:
    """Fetch and decode any source that `read` takes. Messages call it `name`."""
    return open_content(_fetch(source, options), name, options)


def fetch_table(source: str, options: TaxonomyOptions | None = None) -> str | pa.Table:
    """Fetch a table that accompanies a taxonomy, such as a label map, from any kind of source.

    Parquet and catalog tables are returned as Arrow, and other files as their text. Of the
    `options`, only the encoding is used.
    """
    content = _fetch(source, TaxonomyOptions())
    if isinstance(content, bytes) and content.startswith(PARQUET):
        return read_parquet(content, source)
    if isinstance(content, ncbi.Dump):
        raise InputError(f"{source} is a folder. Pass one file.")
    if not isinstance(content, bytes):
        return content
    data = unpacked(content, source)
    return decode(data, source, options.encoding_of(data) if options else None)


def needs_spark(source: str) -> bool:
    """Return whether `source` is not on the local disk, like a catalog table or remote file."""
    return not os.path.exists(local_path(source))


def _format_problems(source: str, read_as: str, errors: list[str], cautions: list[str]) -> str:
    """Join errors and cautions into one message, leaving out the middle of a long list."""
    n_hidden = len(errors) - _MAX_ERRORS_SHOWN
    if n_hidden > 1:  # cycles come last, and should not be hidden
        errors = [*errors[:20], f"... and {n_hidden:,} more.", *errors[20 + n_hidden :]]
    listed = [*errors, *(f"(a warning) {caution}" for caution in cautions)]
    return "\n  ".join([f"{source}, read as {read_as}, has problems:", *listed])


def _source_name(source: Any) -> str:
    """Return what messages call the source."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The taxonomy"


def _fetch(source: Any, options: TaxonomyOptions) -> bytes | pa.Table | ncbi.Dump:
    """Load a source as the bytes of a file, an Arrow table, or the files of NCBI's folder."""
    if isinstance(source, bytes | pa.Table):
        return source
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        return from_pandas(source)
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
    # Imported by name, because that module is in a higher layer and may load pyspark.
    return import_module("hierspark.pipeline.fetching").fetch(source, options)


def from_pandas(df: Any) -> pa.Table:
    """Convert a pandas DataFrame to Arrow. A column that mixes numbers and text becomes text."""

    def to_arrow(values: Any) -> pa.Array:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            return pa.array(
                map(spell, values.astype(object).where(values.notna(), None)), pa.string()
            )

    return pa.table([to_arrow(values) for _, values in df.items()], list(map(str, df.columns)))


def _read_folder(source: str) -> bytes | pa.Table | ncbi.Dump:
    """Read NCBI's dump, or what Spark wrote: several Parquet parts, or one part in any format."""
    if (local_path(source) / ncbi.NODES).is_file():
        paths = (local_path(source) / name for name in ncbi.FILES)
        return ncbi.Dump(source, {path.name: read_file(path) for path in paths if path.is_file()})
    files = sorted(f for f in local_path(source).iterdir() if not f.name.startswith(("_", ".")))
    parts = (
        [read_file(file) for file in files if file.is_file()] if len(files) <= _MAX_PARTS else []
    )
    if len(files) == len(parts) == 1:
        return parts[0]
    if parts and len(parts) == len(files) and all(part.startswith(PARQUET) for part in parts):
        tables = [read_parquet(part, source) for part in parts]
        if all(table.schema.equals(tables[0].schema) for table in tables):
            return pa.concat_tables(tables)
    raise InputError(
        f"{source} is a folder, and not of one Parquet table. Pass the taxonomy's file."
    )
