"""Telling two taxonomies apart."""

from hierspark.errors import InputError, examples
from hierspark.taxonomy.graph import Taxonomy


def require_same(given: Taxonomy, stored: Taxonomy, what: str) -> None:
    """Refuse `what`, made with the taxonomy `stored`, unless that is the `given` one."""
    if given == stored:
        return
    ours, theirs = _parents_by_id(given), _parents_by_id(stored)
    changes = {
        "only in the given taxonomy": ours.keys() - theirs.keys(),
        "only in the stored one": theirs.keys() - ours.keys(),
        "with other parents": {n for n in ours.keys() & theirs.keys() if ours[n] != theirs[n]},
    }
    differences = "; ".join(
        f"{len(nodes):,} node(s) {change}: {examples(sorted(nodes))}"
        for change, nodes in changes.items()
        if nodes
    )
    raise InputError(
        f"{what} came from another taxonomy (fingerprint {stored.fingerprint}, "
        f"not {given.fingerprint}): {differences}. Pass that taxonomy, or build it again."
    )


def _parents_by_id(taxonomy: Taxonomy) -> dict[str, set[str]]:
    parents: dict[str, set[str]] = {node: set() for node in taxonomy.ids}
    for child, parent in zip(*taxonomy.edges.nonzero(), strict=True):
        parents[taxonomy.ids[child]].add(taxonomy.ids[parent])
    return parents
