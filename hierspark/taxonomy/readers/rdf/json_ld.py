"""Rewriting JSON-LD so that it needs no context from elsewhere."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hierspark.taxonomy.readers.rdf.terms import PREFIXES

_LINK = {"@type": "@id"}
_BY_LANGUAGE = {"@container": "@language"}
# Files often leave out the usual prefixes, or write a link as a plain string.
_USUAL_CONTEXT = PREFIXES | dict.fromkeys(
    ("skos:broader", "skos:narrower", "rdfs:subClassOf"), _LINK
)
# Stands in for a context that is missing or remote: published ones keep the names that SKOS has.
_ASSUMED_CONTEXT = {
    **_USUAL_CONTEXT,
    "@vocab": PREFIXES["skos"],
    "type": "@type",
    "qcode": "skos:notation",
    "name": {"@id": "schema:name", **_BY_LANGUAGE},
    "label": {"@id": "rdfs:label", **_BY_LANGUAGE},
    "subClassOf": {"@id": "rdfs:subClassOf", **_LINK},
    **dict.fromkeys(
        ("broader", "narrower", "hasTopConcept", "topConceptOf", "inScheme", "isReplacedBy"), _LINK
    ),
    **dict.fromkeys(
        ("prefLabel", "altLabel", "hiddenLabel", "definition", "scopeNote"), _BY_LANGUAGE
    ),
}
_BATCH_SIZE = 5_000  # records in a document, all of which pyoxigraph holds in memory
_NEXT_VALUE = re.compile(r"\S")


def local_json_ld(text: str) -> tuple[Iterator[bytes], list[str]]:
    """Return a document, or one on each line, as small documents that have all their contexts.

    Returns
    -------
    documents : iterator of bytes
    remote_contexts : list of str
        The addresses of the contexts for which one was assumed.
    """
    id_key = max(("@id", "uri", "id"), key=lambda key: text.count(f'"{key}"'))
    assumed = _ASSUMED_CONTEXT | ({} if id_key == "@id" else {id_key: "@id"})
    remote_contexts = []

    def localise(context: Any) -> list[Any]:
        if isinstance(context, list):
            return [part for member in context for part in localise(member)]
        if isinstance(context, dict) and isinstance(context.get("@import"), str):
            return [*localise(context.pop("@import")), context]
        if isinstance(context, str):
            remote_contexts.append(context)
            return [assumed]
        return [context]

    def with_local_context(record: dict[str, Any]) -> dict[str, Any]:
        if "@context" in record:
            record["@context"] = localise(record["@context"])
        return record

    decoder = json.JSONDecoder(object_hook=with_local_context)
    documents, position = [], 0
    while next_value := _NEXT_VALUE.search(text, position):
        document, position = decoder.raw_decode(text, next_value.start())
        documents.append(document)
    context = _USUAL_CONTEXT if '"@context"' in text else assumed
    parts = ({"@context": context, "@graph": part} for part in _in_batches(documents))
    return (json.dumps(part).encode() for part in parts), remote_contexts


def _in_batches(value: Any) -> Iterator[Any]:
    """Cut a list of records, or the `@graph` of a record, into parts that together say the same."""
    if isinstance(value, list) and len(value) == 1:
        yield from _in_batches(value[0])
    elif isinstance(value, list):
        yield from (
            value[start : start + _BATCH_SIZE] for start in range(0, len(value), _BATCH_SIZE)
        )
    elif isinstance(value, dict) and value.get("@graph"):
        yield from (value | {"@graph": part} for part in _in_batches(value["@graph"]))
    else:
        yield value
