"""The options for reading a taxonomy."""

import codecs
from dataclasses import dataclass
from typing import Literal

from hierspark.errors import InputError
from hierspark.options.base import Options, option

Format = Literal[
    "edges", "parent-child", "child-parent", "children", "paths", "levels", "codes",
    "outline", "json", "yaml", "obo", "skos", "owl", "arff",
]  # fmt: skip
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True, kw_only=True)
class TaxonomyOptions(Options):
    """How a taxonomy file is laid out, for where the readers cannot detect it.

    `Taxonomy.read` takes these options without the prefix `taxonomy_`.
    """

    names: str | None = option(None, "A node,name table that names the nodes.", "FILE")
    taxonomy_format: Format | None = option(None, "The taxonomy's layout (default: detected).")
    taxonomy_id_col: str | None = option(None, "The taxonomy's column of ids or codes.", "NAME")
    taxonomy_parent_col: str | None = option(None, "Its column of parents.", "NAME")
    taxonomy_name_col: str | None = option(None, "Its column of names.", "NAME")
    taxonomy_path_col: str | None = option(None, "Its column of paths.", "NAME")
    taxonomy_level_cols: tuple[str, ...] = option(
        (), "Its column for each level, from the top.", "A,B,C"
    )
    taxonomy_null: str | None = option(
        None, "What its parent or level columns hold for none, such as 0 or NULL.", "TEXT"
    )
    taxonomy_sheet: str | None = option(None, "Its sheet in a workbook.", "NAME")
    taxonomy_language: str | None = option(
        None, "The language of its names, such as de (default: en, else what it has).", "TAG"
    )
    path_separator: str | None = option(
        None, "The text between the names of a path (default: detected).", "TEXT"
    )
    part_of: bool = option(False, "In an OBO or OWL file, follow part_of as well as is_a.")
    encoding: str | None = option(
        None,
        "The encoding of the text files (default: UTF-8, UTF-16 or Windows-1252). A taxonomy in "
        "UTF-8, or with a byte order mark, is still read as such.",
        "NAME",
    )

    def check(self) -> None:
        super().check()
        if self.path_separator == "":
            raise InputError("--path-separator is empty. Give the text between names, such as '>'.")
        if self.taxonomy_language is not None and not self.taxonomy_language.strip():
            raise InputError("--taxonomy-language is empty. Give a language tag, such as de.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError) as error:
                raise InputError(
                    f"--encoding {self.encoding!r} is unknown. Give a name such as utf-8, "
                    "windows-1250 or shift_jis."
                ) from error

    def encoding_of(self, data: bytes) -> str | None:
        """Return `encoding` for a taxonomy or a table beside it, or None if it is plainly Unicode.

        One flag serves all of a job's files, and rows in a legacy encoding often come with a
        publisher's taxonomy in UTF-8.
        """
        if self.encoding is None or data.startswith(_BYTE_ORDER_MARKS):
            return None
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return self.encoding
        # Unmarked UTF-16 and ISO-2022 pass for UTF-8, but for their NUL and ESC bytes.
        return self.encoding if "\0" in text or "\x1b" in text else None

    @property
    def taxonomy_columns(self) -> list[str]:
        """The columns of the taxonomy's table that any of these options names."""
        names = [
            self.taxonomy_id_col,
            self.taxonomy_parent_col,
            self.taxonomy_name_col,
            self.taxonomy_path_col,
        ]
        return [*filter(None, names), *listed(self.taxonomy_level_cols)]


def listed(names: tuple[str, ...]) -> list[str]:
    """Return the names in a flag that was either repeated, or given once as `A,B,C`."""
    return [name.strip() for name in names[0].split(",")] if len(names) == 1 else list(names)
