"""The reader of `--names`: a second table with the nodes' names, descriptions or synonyms."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers import ncbi
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.side_tables import find_table
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_texts, first_filled, name_columns
from hierspark.taxonomy.readers.tables.workbook import Workbook
from hierspark.taxonomy.readers.text import Text


def open_names(content: Text | Grid | Workbook | ncbi.Dump) -> Grid | ncbi.Dump:
    """Return the table under a header such as `node,name`, or else raise `InputError`."""
    if isinstance(content, ncbi.Dump):
        return content
    return find_table(content, _is_header, "node,name")


def has_languages(names: Grid | ncbi.Dump) -> bool:
    """Return whether the table has names under headers such as `name_de`."""
    header = names.header if isinstance(names, Grid) else ()
    columns = headers.names(header) + headers.subjects(header)
    return any(headers.split_language(header[column])[1] for column in columns)


def add_names_from(names: Grid | ncbi.Dump, parsed: ParsedEdges, options: TaxonomyOptions) -> None:
    """Add the table's texts. Its descriptions are names only if the nodes have no others."""
    if isinstance(names, ncbi.Dump):
        ncbi.add_dump_names(parsed, names)
        return
    id_column = headers.ids(names.header)[0]
    nodes = names.column(id_column)
    columns = name_columns(names, options, id_column)
    if columns and columns[0] in headers.descriptions(names.header) and parsed.name_tables:
        columns = []
    if columns:
        parsed.add_names(nodes, first_filled(names, columns))
    others = set(range(names.width)).difference(columns)
    add_texts(parsed, names, nodes, others, columns[0] if columns else None)
    if not pc.any(pc.is_in(nodes, pa.concat_arrays([parsed.children, parsed.parents]))).as_py():
        parsed.cautions.append(
            f"No id in {names.source} is in the taxonomy, so --names had no effect. Its ids are "
            f"{format_values(nodes[:3].to_pylist())}."
        )


def _is_header(cells: Sequence[str]) -> bool:
    ids = headers.ids(cells)
    roles = (headers.names, headers.descriptions, headers.synonyms, headers.subjects)
    return bool(ids) and any(set(role(cells)) - {ids[0]} for role in roles)
