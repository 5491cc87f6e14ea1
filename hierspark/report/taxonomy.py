"""A taxonomy for a terminal: its summary, its tree, its audit and its changes."""

import numpy as np

from hierspark.labels.audit import Audit
from hierspark.labels.marginals import Marginals
from hierspark.report.terminal import cell, table
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import Changes, name_of, parents_by_id

LITTLE_INFORMATION, LOPSIDED_SHARE, RARE_ROWS = 0.1, 0.9, 5
_LONGEST_LABEL = 70


def summary(taxonomy: Taxonomy) -> str:
    """Its size and shape."""
    children, parents = (np.diff(each.indptr) for each in (taxonomy.child_edges, taxonomy.edges))
    leaf_depths, by_level = taxonomy.depth[taxonomy.is_leaf], np.bincount(taxonomy.depth)[1:]
    added = f", with the added root {taxonomy.ids[0]}" * taxonomy.root_added
    facts = {
        "nodes": f"{len(taxonomy):,}{added}",
        "shape": "tree"
        if taxonomy.is_tree
        else f"DAG; {(parents > 1).sum():,} have several parents",
        "depth": f"{taxonomy.depth.max():,}",
        "by level": " ".join(f"{count:,}" for count in by_level[:15])
        + " ..." * (len(by_level) > 15),
        "leaves": f"{len(leaf_depths):,}, at depth {leaf_depths.min():,} to {leaf_depths.max():,}",
        "children": f"at most {children.max():,}; {(children == 1).sum():,} node(s) have only one",
        "shared names": f"{len(taxonomy) - len(set(taxonomy.names)):,} repeat another node's name",
        "fingerprint": taxonomy.fingerprint,
    }
    return "\n".join(f"  {name:<14}{value}" for name, value in facts.items())


def tree(taxonomy: Taxonomy, depth: int, most: int, rows: np.ndarray | None = None) -> str:
    """Down to `depth`, with the first `most` children of each node. A shared node opens once."""
    lines, opened = [], set()
    waiting: list[tuple[int | str, str, str, int]] = [(0, "", "", 0)]
    while waiting:
        node, branch, indent, level = waiting.pop()
        if isinstance(node, str):
            lines.append(branch + node)
            continue
        children = taxonomy.children(node).tolist()
        notes = [] if rows is None else [f"{rows[node]:,} rows"]
        if children and (node in opened or level == depth):
            notes.append("see above" if node in opened else f"{len(children):,} below")
            children = []
        lines.append(branch + _label(taxonomy, node) + f"  ({', '.join(notes)})" * bool(notes))
        opened.update([node] * bool(children))
        shown = children[:most] + [f"... {len(children) - most:,} more"] * (len(children) > most)
        for at, child in enumerate(reversed(shown)):
            joint, line = ("├─ ", "│  ") if at else ("└─ ", "   ")
            waiting.append((child, indent + joint, indent + line, level + 1))
    return "\n".join(lines)


def audit(marginals: Marginals, most: int) -> str:
    """Each kind of finding, with the `most` nodes that matter most."""
    taxonomy, count, splits = marginals.taxonomy, marginals.count, Audit.of(marginals)
    children = np.diff(taxonomy.child_edges.indptr)
    is_split = (children > 1) & (count >= 2 * RARE_ROWS)  # a few rows show nothing
    is_weak = is_split & (splits.information < LITTLE_INFORMATION)
    is_empty = count == 0

    def section(title: str, chosen: np.ndarray, order: np.ndarray, **columns: np.ndarray) -> str:
        nodes = np.flatnonzero(chosen)
        first = nodes[np.argsort(-order[nodes], kind="stable")][:most]
        body = [
            [_label(taxonomy, node), *(each[node] for each in columns.values())] for node in first
        ]
        header = ["node", *(name.replace("_", " ") for name in columns)]
        return _section(
            title, len(nodes), table(header, body).split("\n") if body else [], most + 1
        )

    weak = {"rows": count, "children": children, "nats": splits.information}
    lopsided = {
        "rows": count,
        "share": splits.largest_share,
        "largest_child": taxonomy.names[splits.largest],
    }
    return "\n\n".join(
        [
            section(
                f"Splits that carry under {LITTLE_INFORMATION} nats a row", is_weak, count, **weak
            ),
            section(
                f"Other splits where one child has {LOPSIDED_SHARE:.0%} of the rows or more",
                is_split & ~is_weak & (splits.largest_share >= LOPSIDED_SHARE),
                count,
                **lopsided,
            ),
            section(
                f"Empty branches, of {is_empty.sum():,} node(s) in all",
                is_empty & ~is_empty[taxonomy.parent],
                children,
                children=children,
            ),
            section(
                f"Nodes with under {RARE_ROWS} rows",
                ~is_empty & (count < RARE_ROWS),
                -taxonomy.depth,
                rows=count,
            ),
        ]
    )


def changes(old: Taxonomy, new: Taxonomy, most: int) -> str:
    """What was added, removed, renamed and moved."""
    found, before, after = Changes.between(old, new), parents_by_id(old), parents_by_id(new)

    def under(parents: set[str]) -> str:
        return ", ".join(sorted(parents)) or "the top"

    kinds = {
        "Added": [f"{_label(new, new.index(n))}, under {under(after[n])}" for n in found.added],
        "Removed": [f"{_label(old, old.index(n))}, from {under(before[n])}" for n in found.removed],
        "Renamed": [f"{n}: {name_of(old, n)} -> {name_of(new, n)}" for n in found.renamed],
        "Moved": [f"{n}: from {under(before[n])} to {under(after[n])}" for n in found.moved],
        "Same name, new id": [f"{was} -> {now}" for was, now in found.new_ids.items()],
    }
    return "\n".join(
        _section(title, len(lines), list(map(cell, lines)), most) for title, lines in kinds.items()
    )


def _section(title: str, count: int, lines: list[str], most: int) -> str:
    more = ["..."] * (count > most)
    return "\n  ".join([f"{title}: {count:,}", *lines[:most], *more])


def _label(taxonomy: Taxonomy, node: int) -> str:
    node_id, name = taxonomy.ids[node], taxonomy.names[node]
    text = cell(name if node_id.endswith(name) else f"{node_id}  {name}")
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."
