"""Parsing Clus ARFF files, whose `hierarchical` attribute lists the classes of a taxonomy.

The attribute lists either the paths of a tree (`a,a/b,c`), or the `parent/child` edges of a DAG
under `root` (`root/a,root/b,a/c,b/c`). This module parses the header, and splits data lines into
fields.
"""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from hierspark.errors import InputError
from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.files import unpacked

MISSING = "?"
_DAG_ROOT = "root"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_FIELD = re.compile(rf"""(\s*(?:\d+\s+)?(?:{_QUOTED})\s*|(?!\s*['"])[^,]*),""")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=\S)%)*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}$|\w+)\s*(.*)", re.I)

Kind = Literal["numeric", "nominal", "text", "hierarchical"]
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("numeric", "real", "integer"), "numeric"),
    **dict.fromkeys(("string", "key", "date"), "text"),
    "hierarchical": "hierarchical",
}


@dataclass(frozen=True)
class Attribute:
    """A column that an `@ATTRIBUTE` line declares.

    Attributes
    ----------
    name : str
    kind : {"numeric", "nominal", "text", "hierarchical"}
    values : tuple of str
        The values of a nominal attribute, or the sorted entries of the hierarchy.
    """

    name: str
    kind: Kind
    values: tuple[str, ...] = ()

    @property
    def lists_edges(self) -> bool:
        """Whether the hierarchy lists `parent/child` edges under `root`, rather than full paths."""
        return all(entry.count("/") == 1 for entry in self.values) and any(
            entry.startswith(f"{_DAG_ROOT}/") for entry in self.values
        )


@dataclass(frozen=True)
class Arff:
    """An ARFF file whose header has been parsed.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    attributes : tuple of Attribute
        The columns, of which exactly one is hierarchical.
    lines : dict of int to str
        The data lines by line number, without comments.
    """

    source: str
    attributes: tuple[Attribute, ...]
    lines: dict[int, str]

    @staticmethod
    def parse(data: bytes, source: str) -> Arff:
        """Parse the bytes of a file, which may be compressed."""
        return Arff.from_text(decode(unpacked(data, source), source), source)

    @staticmethod
    def from_text(text: str, source: str) -> Arff:
        """Parse the text of a file."""
        lines = _content_lines(text)
        attributes = []
        for number, line in list(lines.items()):
            del lines[number]
            keyword = line.split()[0].lower()
            if keyword == "@data":
                break
            try:
                if keyword != "@relation":
                    attributes.append(_parse_attribute(line))
            except InputError as error:
                raise InputError(f"{source}, line {number}: {error}") from error
        else:
            raise InputError(f"{source} has no @DATA line. Add one after the attributes.")
        count = sum(attribute.kind == "hierarchical" for attribute in attributes)
        if count != 1:
            raise InputError(
                f"{source} has {count} attributes of the type hierarchical. Declare the labels "
                "once, as in: @ATTRIBUTE class hierarchical a,a/b,c"
            )
        return Arff(source, tuple(attributes), lines)

    @property
    def hierarchy(self) -> Attribute:
        """The attribute that holds the labels."""
        return next(attribute for attribute in self.attributes if attribute.kind == "hierarchical")


def is_arff(name: str | os.PathLike[str]) -> bool:
    """Return whether a file's name ends in `.arff` or `.arff.gz`."""
    return os.fspath(name).lower().endswith((".arff", ".arff.gz"))


def read_arff_edges(text: str, source: str) -> list[tuple[str, str | None]]:
    """Return the hierarchy's (child, parent) pairs. In a tree, a node's id is its full path."""
    hierarchy = Arff.from_text(text, source).hierarchy
    if not hierarchy.values:
        raise InputError(f"{source} lists no classes. Put them after the word hierarchical.")
    paths = [entry.split("/") for entry in hierarchy.values]
    if hierarchy.lists_edges:
        return [(_DAG_ROOT, None), *((child, parent) for parent, child in paths)]
    return [
        ("/".join(path[: depth + 1]), "/".join(path[:depth]) or None)
        for path in paths
        for depth in range(len(path))
    ]


def split_cells(text: str) -> list[str]:
    """Split a line at the commas that are outside quotes. The fields keep their quotes."""
    if "'" not in text and '"' not in text:
        return [field.strip() for field in text.split(",")]
    fields = _FIELD.findall(text + ",")
    if ",".join(fields) != text:
        raise InputError("a quote is not closed, or text follows it. Check the quotes.")
    return [field.strip() for field in fields]


def unquote(field: str) -> str:
    """Remove the quotes and escapes of a field."""
    return re.sub(r"""\\([\\'"%])""", r"\1", field[1:-1]) if field.startswith(("'", '"')) else field


def _content_lines(text: str) -> dict[int, str]:
    """Map line numbers to lines, leaving out comments and blank lines."""
    lines = (
        (_BEFORE_COMMENT.findall(line)[0] if "%" in line else line).strip()
        for line in io.StringIO(text, newline=None)
    )
    return {number: line for number, line in enumerate(lines, 1) if line}


def _parse_attribute(line: str) -> Attribute:
    """Parse an `@ATTRIBUTE` line."""
    if not (parts := _ATTRIBUTE.fullmatch(line)):
        raise InputError(f"expected '@ATTRIBUTE name type' or '@DATA', not {line[:60]!r}.")
    name, declared, rest = unquote(parts[1]), parts[2], parts[3]
    kind = "nominal" if declared.startswith("{") else _KINDS.get(declared.lower())
    if kind is None:
        raise InputError(
            f"{name!r} has the unknown type {declared!r}. Use numeric, {{a,b}}, string or "
            "hierarchical, and quote a name that holds spaces."
        )
    if kind == "nominal":
        values = tuple(map(unquote, split_cells(declared[1:-1])))
        value, count = Counter(values).most_common(1)[0]
        if count > 1:
            raise InputError(f"{name!r} lists the value {value!r} {count} times. List it once.")
        return Attribute(name, kind, values)
    if kind != "hierarchical":
        return Attribute(name, kind)
    listed = rest[1:-1] if rest.startswith("{") and rest.endswith("}") else rest
    entries = sorted({unquote(field) for field in split_cells(listed) if field})
    for entry in entries:
        if "" in entry.split("/") or "@" in entry:
            raise InputError(f"the class {entry!r} has an empty part or an '@'. Write it as a/b.")
    return Attribute(name, kind, tuple(entries))
