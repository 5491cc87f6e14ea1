"""The reader of ontologies in the OBO format, such as the Gene Ontology.

An OBO file has a `[Term]` stanza for each node, with tags such as `id`, `name` and `is_a`.
"""

import io
import re
from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges

_START = re.compile(r"\s*([\w-]+:|\[Term\]|!)")
_ESCAPE = re.compile(r"\\(\W)")
_HEADER_OR_TERM = re.compile(r"^(format-version:|\[Term\] *$)", re.MULTILINE)


def is_obo(text: str) -> bool:
    """Return whether a text starts like an OBO file, with its header or a first term."""
    head = text[:200_000].replace("\r", "\n")
    return bool(_START.match(head) and _HEADER_OR_TERM.search(head))


def read_obo(text: str, source: str, part_of: bool) -> ParsedEdges:
    """Read the terms that are not obsolete, linked by `is_a`, and by `part_of` if that is set.

    An `alt_id` becomes an alias, and so does an obsolete term with exactly one successor.
    """
    terms: dict[str, dict[str, Any]] = {}
    for stanza in _parse_terms(text, source):  # stanzas with the same id are merged
        term = terms.setdefault(stanza["id"].strip(), {})
        for tag, value in stanza.items():
            term[tag] = term.get(tag, []) + value if isinstance(value, list) else value
    current = {node: term for node, term in terms.items() if term.get("is_obsolete") != "true"}
    edges: list[tuple[str, str | None]] = [(node, None) for node in current]
    missing_parents = set()
    for node, term in current.items():
        links = (link.split() for link in term.get("relationship", ()))
        wholes = [link[1] for link in links if part_of and len(link) > 1 and link[0] == "part_of"]
        for parent in map(str.strip, (*term.get("is_a", ()), *wholes)):
            if parent in current:
                edges.append((node, parent))
            else:
                missing_parents.add(parent)
    links_used = "is_a and part_of" if part_of else "is_a (--part-of adds part_of)"
    parsed = ParsedEdges.from_pairs(edges, f"OBO, by {links_used}")
    if n_obsolete := len(terms) - len(current):
        parsed.read_as += f"; {n_obsolete:,} obsolete term(s) are left out"
    for node, term in terms.items():
        successors = [node] if node in current else term.get("replaced_by", ())
        if len(successors) == 1 and successors[0] in current:
            aliases = {node, *term.get("alt_id", ())} - current.keys()
            parsed.aliases |= dict.fromkeys(aliases, successors[0])
    if missing_parents:
        parsed.cautions.append(
            f"{len(missing_parents):,} parent(s) are not current terms of the file, so links "
            f"to them were left out: {format_values(sorted(missing_parents))}. "
            "Use the full ontology to keep them."
        )
    names = (_ESCAPE.sub(r"\1", term.get("name", "")) for term in current.values())
    return parsed.add_names(current, names)


def _parse_terms(text: str, source: str) -> list[dict[str, Any]]:
    """Parse each `[Term]` stanza into a dict of its tags."""
    from obonet.read import get_sections

    # obonet wants a header, and blank lines before stanzas and nowhere else.
    lines = ["format-version: 1.4"]
    for line in filter(None, map(str.strip, io.StringIO(text, newline=None))):
        if line.startswith("["):
            lines.append("")
        if not line.startswith("!"):  # a comment
            lines.append(line)
    try:
        terms = get_sections(iter(lines))[1]
    except (ValueError, AttributeError) as error:
        raise InputError(f"{source} is not valid OBO: {str(error)[:200]}") from error
    if not all(term.get("id") for term in terms):
        raise InputError(f"{source} has a [Term] without an id. Give every term one.")
    return list(terms)
