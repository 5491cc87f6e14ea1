"""The reader of ontologies in the OBO format, such as the Gene Ontology.

An OBO file has a `[Term]` stanza for each node, with tags such as `id`, `name` and `is_a`.
"""

import io
import re
from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.obsolete import resolve_obsolete
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges

_START = re.compile(r"\s*([\w-]+:|\[Term\]|!)")
_ESCAPE = re.compile(r"\\(\W)")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)')
# A link with this qualifier holds only in some context, such as in one species.
_CONDITIONAL_LINK = re.compile(r"(is_a|relationship):[^!{]*\{[^}]*\bgci_(relation|filler)\s*=")
_PART_OF = ("part_of", "BFO:0000050", "OBO_REL:part_of")
_SYNONYM_TAGS = ("synonym", "exact_synonym", "narrow_synonym", "broad_synonym", "related_synonym")
_HEADER_OR_TERM = re.compile(r"^(format-version:|\[Term\] *$)", re.MULTILINE)

_Terms = dict[str, dict[str, Any]]  # the tags of each term, by id


def is_obo(text: str) -> bool:
    """Return whether a text starts like an OBO file, with its header or a first term."""
    head = text[:200_000].replace("\r", "\n")
    return bool(_START.match(head) and _HEADER_OR_TERM.search(head))


def read_obo(text: str, source: str, part_of: bool) -> ParsedEdges:
    """Read the terms that are not obsolete, linked by `is_a`, and by `part_of` if that is set.

    An `alt_id` becomes an alias, and so does an obsolete term that leads to exactly one successor.
    """
    terms: _Terms = {}
    for stanza in _parse_terms(text, source):  # stanzas with the same id are merged
        term = terms.setdefault(stanza["id"].strip(), {})
        for tag, value in stanza.items():
            term[tag] = term.get(tag, []) + value if isinstance(value, list) else value
    current = {node: term for node, term in terms.items() if term.get("is_obsolete") != "true"}
    edges: list[tuple[str, str | None]] = [(node, None) for node in current]
    missing_parents = set()
    for node, term in current.items():
        links = (link.split() for link in term.get("relationship", ()))
        wholes = [link[1] for link in links if part_of and len(link) > 1 and link[0] in _PART_OF]
        for parent in map(str.strip, (*term.get("is_a", ()), *wholes)):
            if parent in current:
                edges.append((node, parent))
            else:
                missing_parents.add(parent)
    links_used = "is_a and part_of" if part_of else "is_a (--part-of adds part_of)"
    parsed = ParsedEdges.from_pairs(edges, f"OBO, by {links_used}")
    if n_obsolete := len(terms) - len(current):
        parsed.read_as += f"; {n_obsolete:,} obsolete term(s) are left out"
    if missing_parents:
        parsed.cautions.append(
            f"{len(missing_parents):,} parent(s) are not current terms of the file, so links "
            f"to them were left out: {format_values(sorted(missing_parents))}. "
            "Use the full ontology to keep them."
        )
    _add_former_ids(parsed, terms, current)
    names = (_ESCAPE.sub(r"\1", term.get("name", "")) for term in current.values())
    parsed.add_synonyms(*_quoted_texts(current, _SYNONYM_TAGS))
    parsed.add_descriptions(*_quoted_texts(current, ("def",)))
    return parsed.add_names(current, names)


def _add_former_ids(parsed: ParsedEdges, terms: _Terms, current: _Terms) -> None:
    """Make each obsolete id and `alt_id` an alias, or else give the reason why it is none."""
    replaced_by: dict[str, list[str]] = {}
    consider = {}
    for node, term in terms.items():
        if node not in current:
            replaced_by[node] = [*map(str.strip, term.get("replaced_by", ()))]
            consider[node] = [*map(str.strip, term.get("consider", []) + term.get("use_term", []))]
    for node, term in terms.items():
        for alt_id in map(str.strip, term.get("alt_id", ())):
            if alt_id not in current and (node in current or not replaced_by.get(alt_id)):
                replaced_by[alt_id] = [node]
    consider = {node: suggested for node, suggested in consider.items() if suggested}
    parsed.aliases, parsed.unusable_ids = resolve_obsolete(
        replaced_by, current, replaced_by, consider
    )


def _quoted_texts(terms: _Terms, tags: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Return the ids of terms, and beside each the text in quotes that one of `tags` gives it."""
    nodes, texts = [], []
    for node, term in terms.items():
        for values in filter(None, map(term.get, tags)):
            for value in [values] if isinstance(values, str) else values:
                quoted = _QUOTED.match(value)
                text = re.sub(r"\\(.)", _unescape, quoted[1] if quoted else value)
                nodes.append(node)
                texts.append(text)
    return nodes, texts


def _unescape(escape: re.Match[str]) -> str:
    """Return the character after a backslash, or a space for a line break, a tab or a space."""
    return " " if escape[1] in "ntW" else escape[1]


def _parse_terms(text: str, source: str) -> list[dict[str, Any]]:
    """Parse each `[Term]` stanza into a dict of its tags, without its conditional links."""
    from obonet.read import get_sections

    # obonet wants a header, and blank lines before stanzas and nowhere else.
    lines = ["format-version: 1.4"]
    for line in filter(None, map(str.strip, io.StringIO(text, newline=None))):
        if line.startswith("["):
            lines.append("")
        if not line.startswith("!") and not _CONDITIONAL_LINK.match(line):  # "!" starts a comment
            lines.append(line)
    try:
        terms = get_sections(iter(lines))[1]
    except (ValueError, AttributeError) as error:
        raise InputError(f"{source} is not valid OBO: {str(error)[:200]}") from error
    if not all(term.get("id") for term in terms):
        raise InputError(f"{source} has a [Term] without an id. Give every term one.")
    return list(terms)
