"""Following obsolete terms to their replacements, for the OBO and RDF readers."""

from collections.abc import Collection, Container, Iterable, Mapping

Links = Mapping[str, Collection[str]]
_MAX_SUGGESTIONS = 5


def follow(starts: Iterable[str], links: Links, targets: Container[str]) -> set[str]:
    """Return the first of `targets` on each chain of `links` from `starts`. Chains may loop."""
    return {node for node in _chains(starts, links, targets) if node in targets}


def resolve_obsolete(
    obsolete: Iterable[str], current: Container[str], replaced_by: Links, consider: Links
) -> tuple[dict[str, str], dict[str, str]]:
    """Find what a label that holds an obsolete id should lead to.

    Parameters
    ----------
    obsolete, current : collection of str
        The ids that are no longer in use, and those of the taxonomy's nodes.
    replaced_by, consider : dict of str to list of str
        The replacements of obsolete ids, and the terms that the source only suggests for them.

    Returns
    -------
    successors : dict of str to str
        The current id of each obsolete one that has exactly one replacement.
    reasons : dict of str to str
        For each of the others, words that can follow "the label is".
    """
    successors, reasons = {}, {}
    for node in obsolete:
        chain = _chains([node], replaced_by, current)
        ends = {term for term in chain if term in current or not replaced_by.get(term)}
        replacements = {term for term in ends if term in current}
        if len(ends) == len(replacements) == 1:
            (successors[node],) = replacements
            continue
        suggested = {term for former in chain - replacements for term in consider.get(former, ())}
        terms = replacements | follow(suggested, replaced_by, current)
        if shown := sorted(terms or suggested)[:_MAX_SUGGESTIONS]:
            reasons[node] = f"obsolete; consider {', '.join(shown)}"
        elif outside := sorted(ends - {node})[:_MAX_SUGGESTIONS]:
            reasons[node] = f"obsolete; replaced by {', '.join(outside)}, not in the taxonomy"
        else:
            reasons[node] = "obsolete, with no replacement"
    return successors, reasons


def _chains(starts: Iterable[str], links: Links, stops: Container[str]) -> set[str]:
    """Return `starts` and all that `links` lead to from them, without going beyond `stops`."""
    pending = list(starts)
    seen = set(pending)
    while pending:
        if (node := pending.pop()) not in stops:
            unseen = set(links.get(node, ())) - seen
            seen |= unseen
            pending += unseen
    return seen
