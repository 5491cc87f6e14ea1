"""The text that the `taxonomy` job prints: a summary, a tree, an audit and a list of changes."""

import numpy as np

from hierspark.labels.audit import Audit
from hierspark.labels.marginals import Marginals
from hierspark.report.terminal import cell, format_table
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import Changes, name_of, parents_by_id

_MIN_SPLIT_NATS = 0.1
_LOPSIDED_FRACTION = 0.9
_MIN_NODE_ROWS = 5
_MAX_LEVELS = 15
_MAX_LABEL_LENGTH = 70


def summary(taxonomy: Taxonomy) -> str:
    """Describe the size and shape of a taxonomy, with a line for each figure."""
    n_children, n_parents = np.diff(taxonomy.child_edges.indptr), np.diff(taxonomy.edges.indptr)
    leaf_depths = taxonomy.depth[taxonomy.is_leaf]
    level_sizes = [f"{size:,}" for size in np.bincount(taxonomy.depth)[1:]]
    if len(level_sizes) > _MAX_LEVELS:
        level_sizes[_MAX_LEVELS:] = ["..."]
    added_root = f", with the added root {taxonomy.ids[0]}" if taxonomy.root_added else ""
    shape = "tree" if taxonomy.is_tree else f"DAG; {(n_parents > 1).sum():,} have several parents"
    n_with_one_child = (n_children == 1).sum()
    lines = {
        "nodes": f"{len(taxonomy):,}{added_root}",
        "shape": shape,
        "depth": f"{taxonomy.depth.max():,}",
        "by level": " ".join(level_sizes),
        "leaves": f"{len(leaf_depths):,}, at depth {leaf_depths.min():,} to {leaf_depths.max():,}",
        "children": f"at most {n_children.max():,}; {n_with_one_child:,} node(s) have only one",
        "shared names": f"{len(taxonomy) - len(set(taxonomy.names)):,} repeat another node's name",
        "fingerprint": taxonomy.fingerprint,
    }
    return "\n".join(f"  {name:<14}{value}" for name, value in lines.items())


def tree(
    taxonomy: Taxonomy, max_depth: int, max_children: int, rows: np.ndarray | None = None
) -> str:
    """Draw the top of a taxonomy. A node with several parents shows its children only once.

    Parameters
    ----------
    taxonomy : Taxonomy
    max_depth : int
        The deepest level to draw.
    max_children : int
        How many children of each node to draw.
    rows : ndarray of shape (n_nodes,), optional
        A number of rows to show beside each node.
    """
    lines, expanded = [], set()
    # Each item is a node or a line of text, its own prefix, its children's prefix, and its depth.
    stack: list[tuple[int | str, str, str, int]] = [(0, "", "", 0)]
    while stack:
        node, prefix, indent, depth = stack.pop()
        if isinstance(node, str):
            lines.append(prefix + node)
            continue
        children = taxonomy.children(node).tolist()
        notes = [] if rows is None else [f"{rows[node]:,} rows"]
        if children and (node in expanded or depth == max_depth):
            notes.append("see above" if node in expanded else f"{len(children):,} below")
            children = []
        elif children:
            expanded.add(node)
        suffix = f"  ({', '.join(notes)})" if notes else ""
        lines.append(prefix + _label(taxonomy, node) + suffix)
        if len(children) > max_children:
            children[max_children:] = [f"... {len(children) - max_children:,} more"]
        for from_last, child in enumerate(reversed(children)):
            branch, trunk = ("├─ ", "│  ") if from_last else ("└─ ", "   ")
            stack.append((child, indent + branch, indent + trunk, depth + 1))
    return "\n".join(lines)


def audit(marginals: Marginals, max_nodes: int) -> str:
    """List the uninformative splits, lopsided splits, empty branches and rare nodes.

    A split is a node with several children. Each list shows its `max_nodes` most important nodes.
    """
    taxonomy, count, splits = marginals.taxonomy, marginals.count, Audit.of(marginals)
    n_children = np.diff(taxonomy.child_edges.indptr)
    is_split = (n_children > 1) & (count >= 2 * _MIN_NODE_ROWS)  # fewer rows prove nothing
    is_weak = is_split & (splits.information < _MIN_SPLIT_NATS)
    is_empty = count == 0

    def section(
        title: str, is_listed: np.ndarray, importance: np.ndarray, columns: dict[str, np.ndarray]
    ) -> str:
        nodes = np.flatnonzero(is_listed)
        shown = nodes[np.argsort(-importance[nodes], kind="stable")][:max_nodes]
        rows = [
            [_label(taxonomy, node), *(column[node] for column in columns.values())]
            for node in shown
        ]
        lines = format_table(["node", *columns], rows).split("\n") if rows else []
        return _section(title, len(nodes), lines, max_nodes)

    sections = [
        section(
            f"Splits that carry under {_MIN_SPLIT_NATS} nats a row",
            is_listed=is_weak,
            importance=count,
            columns={"rows": count, "children": n_children, "nats": splits.information},
        ),
        section(
            f"Other splits where one child has {_LOPSIDED_FRACTION:.0%} of the rows or more",
            is_listed=is_split & ~is_weak & (splits.largest_fraction >= _LOPSIDED_FRACTION),
            importance=count,
            columns={
                "rows": count,
                "share": splits.largest_fraction,
                "largest child": taxonomy.names[splits.largest],
            },
        ),
        section(
            f"Empty branches, of {is_empty.sum():,} node(s) in all",
            is_listed=is_empty & ~is_empty[taxonomy.parent],
            importance=n_children,
            columns={"children": n_children},
        ),
        section(
            f"Nodes with under {_MIN_NODE_ROWS} rows",
            is_listed=~is_empty & (count < _MIN_NODE_ROWS),
            importance=-taxonomy.depth,
            columns={"rows": count},
        ),
    ]
    return "\n\n".join(sections)


def changes(old: Taxonomy, new: Taxonomy, max_nodes: int) -> str:
    """List the nodes that were added, removed, renamed or moved, up to `max_nodes` of each."""
    diff = Changes.between(old, new)
    before, after = parents_by_id(old), parents_by_id(new)

    def joined(parents: set[str]) -> str:
        return ", ".join(sorted(parents)) or "the top"

    sections = {
        "Added": [f"{_label(new, new.index(n))}, under {joined(after[n])}" for n in diff.added],
        "Removed": [f"{_label(old, old.index(n))}, from {joined(before[n])}" for n in diff.removed],
        "Renamed": [f"{n}: {name_of(old, n)} -> {name_of(new, n)}" for n in diff.renamed],
        "Moved": [f"{n}: from {joined(before[n])} to {joined(after[n])}" for n in diff.moved],
        "Same name, new id": [f"{old_id} -> {new_id}" for old_id, new_id in diff.new_ids.items()],
    }
    return "\n".join(
        _section(title, len(lines), list(map(cell, lines[:max_nodes])), max_nodes)
        for title, lines in sections.items()
    )


def _section(title: str, n_nodes: int, lines: list[str], max_nodes: int) -> str:
    """Indent some lines under a title and a count, and end with "..." if nodes were left out."""
    ellipsis = ["..."] if n_nodes > max_nodes else []
    return "\n  ".join([f"{title}: {n_nodes:,}", *lines, *ellipsis])


def _label(taxonomy: Taxonomy, node: int) -> str:
    """Format a node as its id and name, or as its name alone if the id ends with that."""
    node_id, name = taxonomy.ids[node], taxonomy.names[node]
    text = cell(name if node_id.endswith(name) else f"{node_id}  {name}")
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 3] + "..."
