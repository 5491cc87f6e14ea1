"""The reader of JSON that lists its nodes and its edges apart.

networkx, D3, Cytoscape, vis.js and the JSON Graph Format all write this, with other keys around it.
An edge runs from a `source` to a `target`, and writers differ on which of them is the parent.
"""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.documents.records import (
    Document,
    Record,
    is_linked,
    records_to_grid,
)
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.edges import has_parents_first
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_names, first_filled, name_columns

_WRAPPER_KEYS = ("graph", "graphs", "elements", "data", "taxonomy")
_FIELD_GROUPS = ("data", "metadata", "attributes", "properties")  # which hold a record's fields
_ENDS = (
    ("parent", "child"), ("parentid", "childid"), ("source", "target"), ("sourceid", "targetid"),
    ("from", "to"), ("src", "dst"), ("start", "end"),
)  # fmt: skip
_RELATION_KEYS = ("relation", "relationship", "type", "label", "interaction", "predicate", "key")
# The relations that lead from a child to its parent, and the reverse, as `header_key` spells them.
_UPWARD = {"isa", "subclassof", "broader", "childof", "hasparent", "hypernym", "subcategoryof"}
_DOWNWARD = {"narrower", "parentof", "haschild", "hyponym", "superclassof", "hassubclass"}
_MAX_MEAN_PARENTS = 2.5  # a graph with more is a network of another kind

Graph = tuple[list[Record], list[Record], bool]  # the nodes, the edges, and whether it is directed


def find_graph(document: Document, options: TaxonomyOptions) -> Graph | None:
    """Return the records under `nodes` and under `edges` or `links`, or Cytoscape's elements."""
    value = document.root
    nodes: Any
    edges: Any
    for _ in _WRAPPER_KEYS:
        if isinstance(value, list) and value and all(_is_element(item) for item in value):
            elements = list(map(_fields, value))
            edges = [record for record in elements if "source" in record and "target" in record]
            nodes = [record for record in elements if not {"source", "target"} <= record.keys()]
            return (nodes, edges, True) if edges else None
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if not isinstance(value, dict):
            return None
        nodes, edges = value.get("nodes"), value.get("edges") or value.get("links")
        if nodes and isinstance(nodes, list | dict) and isinstance(edges, list):
            if isinstance(nodes, dict):
                nodes = [{"id": key} | _fields(item, "name") for key, item in nodes.items()]
            if is_linked(nodes):  # the nodes name their parents, so the edges are something else
                return None
            is_directed = value.get("directed") is not False
            return list(map(_fields, nodes)), list(map(_fields, edges)), is_directed
        if isinstance(value.get("graphs"), list) and len(value["graphs"]) > 1:
            raise InputError(f"{document.source} has {len(value['graphs'])} graphs. Keep one.")
        value = next((value[key] for key in _WRAPPER_KEYS if value.get(key)), None)
    return None


def read_graph(document: Document, options: TaxonomyOptions, graph: Graph) -> ParsedEdges:
    """Read the nodes and the edges. If some edges have a relation such as `is_a`, keep those."""
    node_records, edge_records, is_directed = graph
    source = document.source
    nodes, edges = (records_to_grid(records, source) for records in (node_records, edge_records))
    keys = list(map(header_key, edges.header))
    ends = next((pair for pair in _ENDS if set(pair) <= set(keys)), None)
    if ends is None:
        raise InputError(
            f"The edges of {source} have the keys {format_values(edges.header)}. Call their ends "
            "parent and child, or source and target."
        )
    first, second = (edges.column(keys.index(end)) for end in ends)
    if first.null_count or second.null_count:
        raise InputError(f"{source} has an edge without a {ends[0]} or a {ends[1]}. Give it both.")
    id_column = nodes.position(options.taxonomy_id_col, "--taxonomy-id-col")
    references, taken = _find_references(nodes, pa.concat_arrays([first, second]))
    own_ids = [*headers.ids(nodes.header), *headers.names(nodes.header)][:1]
    if id_column is not None or not taken:  # edges that refer to positions leave the ids open
        taken = own_ids if id_column is None else [id_column]
    ids = first_filled(nodes, taken) if taken else references
    if id_column is None and (ids.null_count or len(pc.unique(ids)) < len(ids)):
        ids, taken = references, []
    if ids.null_count:
        raise InputError(f"{ids.null_count:,} node(s) of {source} have no id. Give each one.")
    first, second = (
        pc.coalesce(ids.take(pc.index_in(end, references)), end) for end in (first, second)
    )

    cautions = []
    relations = _relations(edges)
    if options.taxonomy_format in ("parent-child", "child-parent") or ends[0].startswith("parent"):
        is_downward = pa.repeat(options.taxonomy_format != "child-parent", len(first))
    elif relations:
        is_downward = pa.array([name in _DOWNWARD for name in relations])
    else:
        parents_first = has_parents_first(first, second, source)
        n_children = len(pc.unique(second if parents_first else first))
        if len(first) > n_children * (_MAX_MEAN_PARENTS if is_directed else 1):
            raise InputError(
                f"{source} looks like a network and not a hierarchy: it has {len(first):,} edges "
                f"for {len(ids):,} nodes. If it is one, set --taxonomy-format to parent-child if "
                f"the {ends[0]} of an edge is the parent, or else to child-parent."
            )
        is_downward = pa.repeat(parents_first, len(first))
        cautions.append(
            f"The edges do not say which end is the parent, so it was taken to be "
            f"{ends[not parents_first]!r}. To settle it, set --taxonomy-format to parent-child if "
            f"that is {ends[0]!r}, or else to child-parent."
        )
    children, parents = (
        pc.if_else(is_downward, second, first),
        pc.if_else(is_downward, first, second),
    )
    if others := Counter(name for name in relations if name and name not in _UPWARD | _DOWNWARD):
        is_kept = pa.array([name not in others for name in relations])
        children, parents = children.filter(is_kept), parents.filter(is_kept)
        cautions.append(
            f"{others.total():,} edge(s) have other relations, and were left out: "
            f"{format_values(others)}."
        )
    parsed = ParsedEdges(children, parents, "lists of nodes and of edges", cautions=cautions)
    return add_names(parsed.add_nodes(ids), nodes, ids, name_columns(nodes, options, *taken))


def _find_references(nodes: Grid, ends: pa.Array) -> tuple[pa.Array, list[int]]:
    """Return what the edges call each node, with the column that has it: none for positions."""
    columns = [*headers.ids(nodes.header), *headers.names(nodes.header), *range(nodes.width)[:1]]
    positions = pa.array(range(len(nodes))).cast(pa.string())
    candidates = [*((nodes.column(column), [column]) for column in columns), (positions, [])]
    return min(candidates, key=lambda candidate: pc.is_in(ends, candidate[0]).false_count)


def _relations(edges: Grid) -> list[str]:
    """Return the relation of each edge, or none if no edge has one that makes a hierarchy."""
    for column, key in enumerate(edges.header):
        if header_key(key) in _RELATION_KEYS:
            cells = edges.column(column).fill_null("").to_pylist()
            names = {
                cell: header_key(cell.rpartition(":")[2].rpartition("#")[2]) for cell in {*cells}
            }
            if not (_UPWARD | _DOWNWARD).isdisjoint(names.values()):
                return [names[cell] or "none" for cell in cells]
    return []


def _is_element(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("data"), dict)


def _fields(item: Any, key: str = "id") -> Record:
    """Convert a node or an edge to a flat record. A list is an edge; a text goes under `key`."""
    if isinstance(item, list):
        return dict(zip(("source", "target"), item, strict=False))
    if not isinstance(item, dict):
        return {key: item}
    groups = [item[name] for name in _FIELD_GROUPS if isinstance(item.get(name), dict)]
    own = {name: field for name, field in item.items() if name not in _FIELD_GROUPS}
    return {name: field for group in groups for name, field in group.items()} | own
