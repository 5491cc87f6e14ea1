"""The names, synonyms, definitions and aliases of the categories of an RDF file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain

from hierspark.errors import format_values
from hierspark.taxonomy.iris import local_name
from hierspark.taxonomy.readers.languages import Languages, language_of
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.rdf import terms
from hierspark.taxonomy.readers.rdf.statements import Statements


def add_texts(
    parsed: ParsedEdges,
    statements: Statements,
    nodes: Collection[str],
    source: str,
    language: str | None,
) -> dict[str, str]:
    """Add the names, synonyms and descriptions of `nodes` in one language. Return the names."""

    def texts(*roles: str) -> Iterator[tuple[str, str, str]]:
        return chain.from_iterable(_texts(statements, nodes, role) for role in roles)

    languages = Languages((tag for _, tag, _ in texts(*terms.NAME_ROLES)), language, source)
    rank = cache(languages.rank)
    best: dict[str, tuple[tuple, int, str, str]] = {}
    for position, role in enumerate(terms.NAME_ROLES):
        for node, tag, text in texts(role):
            candidate = rank(tag), position, text, tag
            if node not in best or candidate < best[node]:
                best[node] = candidate
    names = {node: _one_line(best[node][2]) if node in best else local_name(node) for node in nodes}
    other_language = {
        node: language_of(tag)
        for node, (*_, tag) in best.items()
        if tag and not languages.is_chosen(tag)
    }
    wanted = {"", language_of(languages.chosen or "en")}

    def in_language(*roles: str) -> list[tuple[str, str]]:
        """Return pairs of node and text, sorted so that the order of the file does not matter."""
        return sorted(
            (node, _one_line(text))
            for node, tag, text in texts(*roles)
            if language_of(tag) in wanted or language_of(tag) == other_language.get(node)
        )

    synonyms = [
        (node, text)
        for node, text in in_language("synonym", *terms.NAME_ROLES)
        if text != names[node]
    ]
    descriptions = in_language("definition")
    defined = {node for node, _ in descriptions}
    descriptions += (pair for pair in in_language("comment") if pair[0] not in defined)
    parsed.add_names(names, names.values())
    parsed.add_synonyms((node for node, _ in synonyms), (text for _, text in synonyms))
    parsed.add_descriptions((node for node, _ in descriptions), (text for _, text in descriptions))
    if languages.chosen:
        parsed.read_as += f", with names in {languages.chosen}"
    if other_language:
        parsed.cautions.append(
            f"{len(other_language):,} node(s) have no name in the language {languages.chosen!r}, "
            f"and are named in another: {format_values(sorted(other_language))}. "
            "--taxonomy-language sets the language."
        )
    return names


def add_aliases(
    parsed: ParsedEdges,
    statements: Statements,
    names: dict[str, str],
    successors: dict[str, str],
    reasons: dict[str, str],
) -> None:
    """Let labels use deprecated IRIs, and the notations and local names that only one node has.

    Parameters
    ----------
    names : dict of str to str
        The name of each current node.
    successors, reasons : dict of str to str
        What `resolve_obsolete` returned for the deprecated nodes.
    """

    def owners_of_short_ids(nodes: Iterable[str]) -> dict[str, list[str]]:
        owners = defaultdict(list)
        for node in nodes:
            notations = statements.links["notation"].get(node, ())
            for short_id in {*notations, local_name(node), terms.obo_id(node)} - {""}:
                owners[short_id].append(successors.get(node, node))
        return owners

    parsed.aliases |= sorted(successors.items())
    parsed.unusable_ids |= sorted(reasons.items())
    # What has passed from a deprecated node to a current one means the current one.
    owners = owners_of_short_ids([*successors, *reasons])
    for name in names.values():
        owners.pop(name, None)
    owners |= owners_of_short_ids(names)
    for short_id in sorted(owners.keys() - names.keys()):
        owner, *others = distinct = set(owners[short_id])
        if others:
            parsed.unusable_ids[short_id] = f"ambiguous between {format_values(sorted(distinct))}"
        elif owner in reasons:
            parsed.unusable_ids[short_id] = reasons[owner]
        else:
            parsed.aliases[short_id] = owner


def _texts(
    statements: Statements, nodes: Collection[str], role: str
) -> Iterator[tuple[str, str, str]]:
    """Yield the node, the language tag and the text of each statement in a role."""
    forms = statements.texts["form"]
    for node, entries in statements.texts[role].items():
        for entry in entries if node in nodes else ():
            # A SKOS-XL label, or a note with a source, is a resource that holds the text.
            for tag, text in forms.get(entry[1], ()) if entry[0] is None else (entry,):
                if tag is not None and text.strip():
                    yield node, tag, text


def _one_line(text: str) -> str:
    return " ".join(text.split())
