"""Rewriting RDF/XML as the plain XML that pyoxigraph reads safely.

Given the file itself, pyoxigraph would accept one that is cut short, expand entities without a
limit, and refuse valid XML such as CDATA sections, or entities in single quotes. expat does none of
these, and it opens no other file.
"""

import io
import re
from html import escape
from xml.parsers import expat

from hierspark.errors import InputError

# Entities may make a text this many times as long, beyond the first megabyte.
_MAX_GROWTH = 10
_DECLARATION = re.compile(r"\s*(<\?xml\s[^>]*>)?")
# In a standalone document, expat reports the entities of an external DTD instead of dropping them.
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'
_CHUNK_LENGTH = 1 << 20


def plain_xml(text: str, source: str) -> bytes:
    """Return only the elements and texts of an XML document, with its entities expanded.

    Raises
    ------
    InputError
        If an entity is in another file, or the entities expand too far.
    xml.parsers.expat.ExpatError
        If the text is not well formed.
    """
    writer = _Writer(source, max_length=1_000_000 + _MAX_GROWTH * len(text))
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = writer.start
    parser.EndElementHandler = writer.end
    parser.CharacterDataHandler = writer.text
    parser.ExternalEntityRefHandler = writer.refuse_external_entity
    start = _DECLARATION.match(text).end()  # type: ignore[union-attr]
    try:
        parser.Parse(_STANDALONE + "\n" * text.count("\n", 0, start))
        for position in range(start, len(text), _CHUNK_LENGTH):
            parser.Parse(text[position : position + _CHUNK_LENGTH])
        parser.Parse("", True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        if "amplification" in reason:
            writer.refuse_growth()
        if "undefined entity" in reason or "external entity" in reason:
            writer.refuse_external_entity(line=error.lineno)
        raise
    return writer.output.getvalue()


class _Writer:
    """The handlers of expat's events, which write them to `output`."""

    def __init__(self, source: str, max_length: int) -> None:
        self.output = io.BytesIO()
        self._source = source
        self._remaining = max_length
        self._literal_depth = 0  # of elements within a text that has markup, its own included

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if self._literal_depth:
            self._literal_depth += 1
            return
        if attributes.get("rdf:parseType") == "Literal":  # keep its text, without the markup
            del attributes["rdf:parseType"]
            self._literal_depth = 1
        if attributes.get("rdf:ID", "")[:1].isdigit():  # not valid, but usual in older thesauri
            attributes["rdf:about"] = "#" + attributes.pop("rdf:ID")
        for key, value in attributes.items():
            name += f' {key}="{escape(value)}"'
        self._write(f"<{name}>")

    def end(self, name: str) -> None:
        if self._literal_depth:
            self._literal_depth -= 1
        self._write(" " if self._literal_depth else f"</{name}>")

    def text(self, text: str) -> None:
        self._write(escape(text, quote=False))

    def refuse_external_entity(self, *_: object, line: int | None = None) -> int:
        where = f"{self._source}, line {line}," if line else self._source
        raise InputError(
            f"{where} uses an XML entity whose text is not in the file, and hierspark fetches "
            "nothing. Write the text in its place."
        )

    def refuse_growth(self) -> None:
        raise InputError(
            f"{self._source} has XML entities that expand to more than {_MAX_GROWTH} times its "
            "size. Check that this is the right file, or save it without entities."
        )

    def _write(self, text: str) -> None:
        self._remaining -= len(text)
        if self._remaining < 0:
            self.refuse_growth()
        self.output.write(text.encode())
