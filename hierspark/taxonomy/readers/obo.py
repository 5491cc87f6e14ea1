"""Ontologies in the OBO format."""

import io
import re
from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges

_START = re.compile(r"\s*([\w-]+:|\[Term\]|!)")
_ESCAPE = re.compile(r"\\(\W)")
_SIGNS = re.compile(r"^(format-version:|\[Term\] *$)", re.MULTILINE)


def is_obo(text: str) -> bool:
    """By the header, or by a first term."""
    head = text[:200_000].replace("\r", "\n")
    return bool(_START.match(head) and _SIGNS.search(head))


def read_obo(text: str, source: str, part_of: bool) -> ParsedEdges:
    """The current terms. An ``alt_id``, or an obsolete term with one successor, is an alias."""
    terms: dict[str, dict[str, Any]] = {}
    for stanza in _terms(text, source):  # those of one id add up
        term = terms.setdefault(stanza["id"].strip(), {})
        for tag, value in stanza.items():
            term[tag] = term.get(tag, []) + value if isinstance(value, list) else value
    current = {node: term for node, term in terms.items() if term.get("is_obsolete") != "true"}
    edges: list[tuple[str, str | None]] = [(node, None) for node in current]
    outside = set()
    for node, term in current.items():
        links = (each.split() for each in term.get("relationship", ()))
        wholes = [link[1] for link in links if part_of and len(link) > 1 and link[0] == "part_of"]
        for parent in map(str.strip, (*term.get("is_a", ()), *wholes)):
            if parent in current:
                edges.append((node, parent))
            else:
                outside.add(parent)
    links_used = "is_a and part_of" if part_of else "is_a (--part-of adds part_of)"
    obsolete = f"; {len(terms) - len(current):,} obsolete term(s) are left out"
    draft = ParsedEdges.of(edges, f"OBO, by {links_used}" + obsolete * (len(terms) > len(current)))
    for node, term in terms.items():
        successors = [node] if node in current else term.get("replaced_by", ())
        if len(successors) == 1 and successors[0] in current:
            others = {node, *term.get("alt_id", ())} - current.keys()
            draft.aliases |= dict.fromkeys(others, successors[0])
    if outside:
        draft.cautions.append(
            f"{len(outside):,} parent(s) are not current terms of the file, so links to them were "
            f"left out: {format_values(sorted(outside))}. Use the full ontology to keep them."
        )
    names = (_ESCAPE.sub(r"\1", term.get("name", "")) for term in current.values())
    return draft.name(current, names)


def _terms(text: str, source: str) -> list[dict[str, Any]]:
    from obonet.read import get_sections

    # obonet wants a header, and blank lines before stanzas and nowhere else.
    lines = ["format-version: 1.4"]
    for line in filter(None, map(str.strip, io.StringIO(text, newline=None))):
        lines += ["", line] if line.startswith("[") else [line] * (not line.startswith("!"))
    try:
        terms = get_sections(iter(lines))[1]
    except (ValueError, AttributeError) as error:
        raise InputError(f"{source} is not valid OBO: {str(error)[:200]}") from error
    if not all(term.get("id") for term in terms):
        raise InputError(f"{source} has a [Term] without an id. Give every term one.")
    return list(terms)
