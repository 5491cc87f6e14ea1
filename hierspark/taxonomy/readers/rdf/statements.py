"""Parsing RDF into the statements that bear on a taxonomy.

pyoxigraph does the parsing. It has no means to fetch an import, a context or an entity.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from sys import intern
from typing import Any
from xml.parsers import expat

from hierspark.errors import InputError
from hierspark.taxonomy.readers.rdf import terms
from hierspark.taxonomy.readers.rdf.json_ld import local_json_ld
from hierspark.taxonomy.readers.rdf.plain_xml import plain_xml

BLANK = "_:"  # starts the id of a blank node
# Relative IRIs are resolved against this and then lose it, so that ids do not depend on the path.
_BASE = "http://relative.invalid/"

Text = tuple[str | None, str]  # a language tag or "", and a text; or None and a resource's id


@dataclass
class Statements:
    """The statements of a file that bear on a taxonomy, by the roles of `terms`.

    Attributes
    ----------
    links : dict
        `links[role][subject]` lists the objects.
    texts : dict
        `texts[role][subject]` lists pairs of language tag and text.
    remote_contexts : list of str
        The addresses of JSON-LD contexts that the file refers to, which were not fetched.
    """

    links: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    texts: dict[str, dict[str, list[Text]]] = field(default_factory=lambda: defaultdict(dict))
    remote_contexts: list[str] = field(default_factory=list)


def parse_statements(text: str, syntax: str, source: str) -> Statements:
    """Parse a text in the syntax that `rdf_syntax` found. Named graphs are merged."""
    from pyoxigraph import RdfFormat, parse

    if syntax.startswith("OWL"):
        raise InputError(
            f"{source} is in {syntax}, which is not RDF. Save it as RDF/XML or Turtle, with "
            "Protégé or `robot convert`."
        )
    statements = Statements()
    documents: Iterable[bytes]
    try:
        if syntax == "RDF/XML":
            documents, rdf_format = [plain_xml(text, source)], RdfFormat.RDF_XML
        elif syntax == "JSON-LD":
            documents, statements.remote_contexts = local_json_ld(text)
            rdf_format = RdfFormat.JSON_LD
        else:  # TriG includes Turtle, which includes N-Triples
            documents = [text.encode()]
            rdf_format = RdfFormat.N_QUADS if syntax == "N-Quads" else RdfFormat.TRIG
        # Lenient parsing accepts the malformed IRIs and language tags that large thesauri have.
        for document in documents:
            _add_quads(statements, parse(document, rdf_format, base_iri=_BASE, lenient=True))
    except (SyntaxError, expat.ExpatError, json.JSONDecodeError, RecursionError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error)
        raise InputError(
            f"{source} is not valid {syntax}: {reason[:300].rstrip('.')}. "
            "Correct it, or download it again if it was cut short."
        ) from error
    _resolve_prefixed_notations(statements.links)
    return statements


def _add_quads(statements: Statements, quads: Any) -> None:
    """File each of pyoxigraph's quads under the role of its property, if that has one."""
    from pyoxigraph import BlankNode, Literal, NamedNode

    def identify(term: Any) -> str:
        kind = type(term)
        if kind is NamedNode or kind is Literal:
            return intern(term.value.removeprefix(_BASE).strip())  # one copy of each id
        return str(term) if kind is BlankNode else BLANK  # else it is a quoted triple

    known_property = cache(terms.known_property)
    links, texts = statements.links, statements.texts
    for quad in quads:
        if not (predicate := known_property(quad.predicate.value)):
            continue
        subject, value = identify(quad.subject), quad.object
        if role := terms.TEXTS.get(predicate):
            entry: Text = (
                (intern(value.language or ""), value.value)
                if type(value) is Literal
                else (None, identify(value))
            )
            texts[role].setdefault(subject, []).append(entry)
        elif role := terms.LINKS.get(predicate):
            links[role].setdefault(subject, []).append(identify(value))
        else:
            links[terms.INVERSE_LINKS[predicate]].setdefault(identify(value), []).append(subject)


def _resolve_prefixed_notations(links: dict[str, dict[str, list[str]]]) -> None:
    """Where a link names a concept by a notation such as `medtop:04000000`, put its IRI instead."""
    iri_of = {
        notation: node
        for node, notations in links["notation"].items()
        for notation in notations
        if ":" in notation
    }
    for role in ("broader", "top_of", "replaced_by", "consider") if iri_of else ():
        resolved: dict[str, list[str]] = {}
        for node, targets in links[role].items():
            resolved.setdefault(iri_of.get(node, node), []).extend(
                map(iri_of.get, targets, targets)
            )
        links[role] = resolved
