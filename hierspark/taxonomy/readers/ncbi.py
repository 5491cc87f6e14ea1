"""The reader of NCBI's taxonomy dump, and of the dumps that other databases write in its format.

`nodes.dmp` has the edges, `names.dmp` the names and `merged.dmp` the ids that were merged into
others. A tab, a bar and a tab divide their fields. They have millions of lines, so all work is done
on Arrow arrays.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hierspark.errors import InputError
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges

FILES = NODES, NAMES, MERGED = "nodes.dmp", "names.dmp", "merged.dmp"
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\d+\t\|\t")
_NODE_LINE = re.compile(_START.pattern + rb"\d+\t\|\t[^\t\d\r\n]*\t\|")  # an id, a parent, a rank
_NAME_LINE = re.compile(_START.pattern + rb"[^\t]+\t\|\t[^\t]*\t\|\t[A-Za-z -]+\t\|\r?$", re.M)
_SCIENTIFIC_NAME = "scientific name"
# The other classes, such as `authority` and `type material`, are not names of the taxon.
_SYNONYM_CLASSES = "synonym|common name|equivalent name|acronym|blast name"


@dataclass(frozen=True)
class Dump:
    """The files of a dump by their names, and the name `source` by which messages call it."""

    source: str
    files: dict[str, bytes]

    @staticmethod
    def of_file(source: str, data: bytes) -> Dump:
        """Wrap one file of a dump, under the name that its first line shows it to have."""
        name = NAMES if _NAME_LINE.match(data) else NODES if _NODE_LINE.match(data) else ""
        return Dump(source, {name: data})


def is_dump_file(data: bytes) -> bool:
    """Return whether a file starts with a number and the dump's field separator."""
    return bool(_START.match(data))


def read_dump(dump: Dump, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read the edges, and any names and merged ids. The root is its own parent."""
    if NODES not in dump.files:
        raise InputError(
            f"{dump.source} is a file of an NCBI dump that has no parents, so it is not a "
            f"taxonomy. Pass the dump's folder or archive, or {NODES} with --names {NAMES}."
        )
    children, parents = _read_fields(dump, NODES, 0, 1)
    parsed = ParsedEdges(children, parents, "an NCBI dump")
    if dump.files.get(MERGED, b"").strip():
        old, new = _read_fields(dump, MERGED, 0, 1)
        is_usable = pc.and_not(pc.is_in(new, children), pc.is_in(old, children))
        pairs = (ids.filter(is_usable).to_pylist() for ids in (old, new))
        parsed.aliases = dict(zip(*pairs, strict=True))
    if NAMES in dump.files:
        add_dump_names(parsed, dump)
    elif not options.names:
        parsed.read_as += f" without names (--names {NAMES} adds them)"
    return parsed


def add_dump_names(parsed: ParsedEdges, dump: Dump) -> None:
    """Add the scientific names as names, and the common and former names as synonyms."""
    if NAMES not in dump.files:
        raise InputError(f"{dump.source} has no names. Give --names the dump's {NAMES}.")
    nodes, names, classes = _read_fields(dump, NAMES, 0, 1, 3)
    is_name = pc.equal(classes, _SCIENTIFIC_NAME)
    parsed.add_names(nodes.filter(is_name), names.filter(is_name))
    is_synonym = pc.match_substring_regex(classes, _SYNONYM_CLASSES)
    parsed.add_synonyms(nodes.filter(is_synonym), names.filter(is_synonym))


def _read_fields(dump: Dump, name: str, *positions: int) -> list[pa.Array]:
    """Parse some fields of one file, by their positions from 0."""
    source = dump.source if len(dump.files) == 1 else f"{name} in {dump.source}"
    data = dump.files[name]
    columns = [f"f{2 * position}" for position in positions]  # every other column is a bar
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data if data.isascii() else decode(data, source).encode()),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.string()), include_columns=columns
            ),
        )
    except (pa.ArrowInvalid, KeyError) as error:
        raise InputError(
            f"{source} has a line that does not fit NCBI's {name}: {str(error)[:200]!r}. "
            "Correct it, or download the file again if it was cut short."
        ) from error
    return [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
