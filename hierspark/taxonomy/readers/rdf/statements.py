"""Recognising the syntaxes of RDF, and parsing them into the statements that the reader uses.

pyoxigraph does the parsing. It has no means to fetch an import, a context or an entity.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat
from xml.sax.saxutils import escape

from hierspark.errors import InputError
from hierspark.taxonomy.readers.rdf.terms import INVERSE_LINKS, LINKS, PREFIXES, TEXTS

BLANK = "_:"  # starts the id of a blank node
# Relative IRIs are resolved against this and then lose it, so that ids do not depend on the path.
_BASE = "http://relative.invalid/"
_HEAD_LENGTH = 200_000
_MAX_ENTITY_LENGTH = 10_000
_MAX_ENTITY_GROWTH = 10  # times the length of the file, beyond the first megabyte

_IRI = r"<[^<>\s]*>"
_NODE = rf"(?:{_IRI}|_:\S+)"
_LITERAL = rf'"(?:[^"\\\n]|\\.)*"(?:@[\w-]+|\^\^{_IRI})?'
_TRIPLE = rf"{_NODE}\s*<\w+:[^<>\s]*>\s*(?:{_NODE}|{_LITERAL})"
# How a text in each syntax starts, once its comment lines are gone.
_STARTS = {
    "N-Triples": rf"{_TRIPLE}[ \t]*\.",
    "N-Quads": rf"{_TRIPLE}[ \t]*{_NODE}[ \t]*\.",
    "Turtle": rf"(?i:@?prefix\s+[\w.-]*:|@?base)\s*{_IRI}|{_TRIPLE}\s*[;,]"
    rf"|{_IRI}\s+a\s+{_IRI}\s*[;,.]",
    "OWL functional syntax": r"Prefix\s*\(\s*[\w.-]*:\s*=\s*<|Ontology\s*\(\s*<",
    "OWL Manchester syntax": r"Prefix:\s+[\w.-]*:\s*<|Ontology:\s*<",
}
_JSON_LD_KEY = re.compile(r'"@(context|graph|id)"\s*:')
_JSON_LD_TERM = re.compile(
    r'["#:](broader|narrower|subClassOf|hasTopConcept|topConceptOf)"\s*:|"@graph"\s*:|core#Concept"'
)
_ENTITY_REFERENCE = re.compile(r"&([^\s&;#]+);")
_XML_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}

# Files often leave out the usual prefixes, or write a link as a plain string.
_USUAL_CONTEXT = PREFIXES | {
    link: {"@type": "@id"} for link in ("skos:broader", "skos:narrower", "rdfs:subClassOf")
}
# Stands in for a context that is elsewhere: published ones keep the names that SKOS has.
_ASSUMED_CONTEXT = {
    "@vocab": PREFIXES["skos"],
    "id": "@id",
    "uri": "@id",
    "type": "@type",
    "qcode": "skos:notation",
    "label": "rdfs:label",
    "deprecated": "owl:deprecated",
    "subClassOf": {"@id": "rdfs:subClassOf", "@type": "@id"},
    "isReplacedBy": {"@id": "dct:isReplacedBy", "@type": "@id"},
    **{
        link: {"@type": "@id"}
        for link in ("broader", "narrower", "hasTopConcept", "topConceptOf", "inScheme", "member")
    },
    **{
        text: {"@container": "@language"}
        for text in ("prefLabel", "altLabel", "hiddenLabel", "definition", "scopeNote")
    },
}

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


def rdf_syntax(text: str, source: str) -> str | None:
    """Return the name of the RDF or OWL syntax that a text is written in, or None if it is in none.

    The start of the text decides. The suffix of `source` counts only for JSON-LD.
    """
    head = re.sub(r"(?m)^[ \t]*#.*", "", text[:_HEAD_LENGTH].replace("\r", "\n")).lstrip()
    for syntax, start in _STARTS.items():
        if re.match(start, head):
            return syntax
    if head.startswith("<"):
        root = re.search(r"<([^\W\d][\w.:-]*)\s[^>]*", re.sub(r"(?s)<!--.*?(-->|$)", "", head))
        name = root[1].rpartition(":")[2] if root else ""
        if root and PREFIXES["rdf"] in head and (name == "RDF" or ":about" in root[0]):
            return "RDF/XML"
        return "OWL/XML" if name == "Ontology" and PREFIXES["owl"] in head else None
    is_json_ld = re.match(r'[\[\s]*\{\s*"', head) and _JSON_LD_KEY.search(text)
    if is_json_ld and (".jsonld" in source.lower() or _JSON_LD_TERM.search(text)):
        return "JSON-LD"
    return None


def parse_statements(text: str, syntax: str, source: str) -> Statements:
    """Parse a text in the syntax that `rdf_syntax` found. Named graphs are merged."""
    from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

    def identify(term: Any) -> str:
        if isinstance(term, NamedNode | Literal):
            return term.value.removeprefix(_BASE).strip()
        return str(term) if isinstance(term, BlankNode) else BLANK  # else it is a quoted triple

    if syntax.startswith("OWL"):
        raise InputError(
            f"{source} is in {syntax}, which is not RDF. Save it as RDF/XML or Turtle, with "
            "Protégé or `robot convert`."
        )
    statements = Statements()
    links, texts = statements.links, statements.texts
    try:
        if syntax == "RDF/XML":
            text, rdf_format = _plain_xml(text, source), RdfFormat.RDF_XML
        elif syntax == "JSON-LD":
            text, rdf_format = _local_json_ld(text, statements.remote_contexts), RdfFormat.JSON_LD
        else:
            text = re.sub(r'("@[a-z]{2})_(?=[A-Za-z]{2}\b)', r"\1-", text)  # a locale, as in en_US
            # TriG includes Turtle, which includes N-Triples.
            rdf_format = RdfFormat.N_QUADS if syntax == "N-Quads" else RdfFormat.TRIG
        # Lenient parsing accepts the malformed IRIs and language tags that large thesauri have.
        for quad in parse(text, rdf_format, base_iri=_BASE, lenient=True):
            predicate = quad.predicate.value
            if role := TEXTS.get(predicate):
                value = quad.object
                entry: Text = (
                    (value.language or "", value.value)
                    if isinstance(value, Literal)
                    else (None, identify(value))
                )
                texts[role].setdefault(identify(quad.subject), []).append(entry)
            elif role := LINKS.get(predicate):
                links[role].setdefault(identify(quad.subject), []).append(identify(quad.object))
            elif role := INVERSE_LINKS.get(predicate):
                links[role].setdefault(identify(quad.object), []).append(identify(quad.subject))
    except (SyntaxError, expat.ExpatError, json.JSONDecodeError, RecursionError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error)
        raise InputError(
            f"{source} is not valid {syntax}: {reason[:300].rstrip('.')}. "
            "Correct it, or download it again if it was cut short."
        ) from error
    return statements


def _plain_xml(text: str, source: str) -> str:
    """Check that XML is well formed, and rewrite its prolog in the one form that pyoxigraph reads.

    pyoxigraph would accept a file that is cut short, and expand entities without a limit.
    """
    data = text.lstrip().encode()
    parser = expat.ParserCreate("utf-8")
    entities = dict(_XML_ENTITIES)
    root_start = 0

    def require_small(is_small: bool) -> None:
        if not is_small:
            raise InputError(f"{source} has XML entities that expand too far. Write them out.")

    def expanded_length(value: str) -> int:
        uses = Counter(_ENTITY_REFERENCE.findall(value))
        return sum(count * len(entities.get(name, "")) for name, count in uses.items())

    def declare(name: str, is_parameter: int, value: str | None, *_: object) -> None:
        if value is None or is_parameter or {*_ENTITY_REFERENCE.findall(value)} - entities.keys():
            raise InputError(
                f"{source} takes the XML entity {name!r} from elsewhere, and hierspark fetches "
                "nothing. Write its text into the file."
            )
        require_small(len(value) + expanded_length(value) <= _MAX_ENTITY_LENGTH)
        entities[name] = _ENTITY_REFERENCE.sub(lambda use: entities[use[1]], value)

    def end_doctype() -> None:
        require_small(expanded_length(text) <= 1_000_000 + _MAX_ENTITY_GROWTH * len(text))

    def start_root(*_: object) -> None:
        nonlocal root_start
        root_start, parser.StartElementHandler = parser.CurrentByteIndex, None

    parser.EntityDeclHandler = declare
    parser.EndDoctypeDeclHandler = end_doctype
    parser.StartElementHandler = start_root
    parser.Parse(data, True)
    declarations = "".join(
        f'<!ENTITY {name} "{escape(value, {chr(34): "&quot;"})}">'
        for name, value in entities.items()
        if name not in _XML_ENTITIES
    )
    # An rdf:ID may not start with a digit, but those of older thesauri do.
    body = re.sub(r"""rdf:ID=(["'])(?=\d)""", r"rdf:about=\1#", data[root_start:].decode())
    return f"<!DOCTYPE RDF [{declarations}]>{body}"


def _local_json_ld(text: str, remote_contexts: list[str]) -> str:
    """Rewrite JSON-LD to need no other file, and add those that it named to `remote_contexts`."""

    def localise(context: Any) -> list[Any]:
        if isinstance(context, list):
            return [part for member in context for part in localise(member)]
        if isinstance(context, dict) and isinstance(context.get("@import"), str):
            return [*localise(context.pop("@import")), context]
        if isinstance(context, str):
            remote_contexts.append(context)
            return [_USUAL_CONTEXT, _ASSUMED_CONTEXT]
        return [context]

    def with_local_context(record: dict[str, Any]) -> dict[str, Any]:
        return (
            record | {"@context": localise(record["@context"])} if "@context" in record else record
        )

    document = json.loads(text, object_hook=with_local_context)
    return json.dumps({"@context": _USUAL_CONTEXT, "@graph": document})
