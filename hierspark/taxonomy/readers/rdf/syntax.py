"""Recognising the syntaxes of RDF and OWL."""

import re

from hierspark.taxonomy.readers.rdf.terms import PREFIXES

_HEAD_LENGTH = 200_000

_IRI = r"<[^<>\s]*>"
_ABSOLUTE_IRI = r"<\w+:[^<>\s]*>"
_NODE = rf"(?:{_IRI}|_:\S+)"
_LITERAL = rf'"(?:[^"\\\n]|\\.)*"(?:@[\w-]+|\^\^{_IRI})?'
_TRIPLE = rf"{_NODE}\s*{_ABSOLUTE_IRI}\s*(?:{_NODE}|{_LITERAL})"
# How a text in each syntax starts, once its comment lines are gone.
_STARTS = {
    "N-Triples": rf"{_TRIPLE}[ \t]*\.",
    "N-Quads": rf"{_TRIPLE}[ \t]*{_NODE}[ \t]*\.",
    "Turtle": rf"(?i:@?prefix)\s+[\w.-]*:\s*{_IRI}|(?i:@?base)\s*{_ABSOLUTE_IRI}"
    rf"|{_TRIPLE}\s*[;,]|{_IRI}\s+a\s+{_IRI}\s*[;,.]",
    "OWL functional syntax": r"Prefix\s*\(\s*[\w.-]*:\s*=\s*<|Ontology\s*\(\s*<",
    "OWL Manchester syntax": r"Prefix:\s+[\w.-]*:\s*<|Ontology:\s*<",
}
_SUFFIX = re.compile(r"\.(ttl|nt|jsonld)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_SYNTAX_OF_SUFFIX = {"ttl": "Turtle", "nt": "N-Triples", "jsonld": "JSON-LD"}

_JSON_LD_KEY = re.compile(r'"@(context|graph|id)"\s*:')
_LINK = re.compile(r'["#:/](broader|narrower|subClassOf|hasTopConcept|topConceptOf)"')
_CONCEPT = re.compile(r'(skos:|skos/core#)Concept(Scheme)?"')
_URI_KEY = re.compile(r'"uri"\s*:\s*"\w+:')


def rdf_syntax(text: str, source: str) -> str | None:
    """Return the name of the RDF or OWL syntax that a text is written in, or None if it is in none.

    The text decides, and failing that the suffix of `source`.
    """
    head = re.sub(r"(?m)^[ \t]*#.*", "", text[:_HEAD_LENGTH].replace("\r", "\n")).lstrip()
    for syntax, start in _STARTS.items():
        if re.match(start, head):
            return syntax
    if head.startswith("<") and (xml_syntax := _xml_syntax(head)):
        return xml_syntax
    if re.match(r'[\[\s]*\{\s*"', head) and _is_json_ld(text):
        return "JSON-LD"
    suffix = _SUFFIX.search(source)
    return _SYNTAX_OF_SUFFIX[suffix[1].lower()] if suffix else None


def _xml_syntax(head: str) -> str | None:
    """Tell RDF/XML and OWL/XML from other XML by the root element."""
    root = re.search(r"<([^\W\d][\w.:-]*)[^>]*", re.sub(r"(?s)<!--.*?(-->|$)", "", head))
    if root is None:
        return None
    name = root[1].rpartition(":")[2]
    if PREFIXES["rdf"] in head and (name == "RDF" or ":about" in root[0]):
        return "RDF/XML"
    return "OWL/XML" if name == "Ontology" and PREFIXES["owl"] in head else None


def _is_json_ld(text: str) -> bool:
    """Return whether JSON has the keys of JSON-LD, or holds SKOS concepts without a context."""
    if _JSON_LD_KEY.search(text):
        return bool(_LINK.search(text) or _CONCEPT.search(text))
    return all(pattern.search(text) for pattern in (_URI_KEY, _CONCEPT, _LINK))
