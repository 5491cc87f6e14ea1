"""Plain words for the root that hierspark adds above several top nodes, whose id is `ALL`.

It is no category of the user's. As a prediction it is no answer, and as a subtree it is all rows.
"""

import pandas as pd

from hierspark.taxonomy import Taxonomy

NO_ANSWER = "no answer"
_ALL_ROWS = "All rows"
_WORDS_BY_KIND = {"subtree": _ALL_ROWS, "confusion": NO_ANSWER}  # in the table `changes`


def shown_path(taxonomy: Taxonomy, node: int | str) -> str:
    """Return the path of a label or prediction."""
    is_added_root = taxonomy.root_added and node in (0, taxonomy.ids[0])
    return NO_ANSWER if is_added_root else taxonomy.path(node)


def added_root(nodes: pd.DataFrame) -> str | None:
    """Return the id of the root in the table `nodes` if it was added, and otherwise None."""
    return nodes.node.iloc[0] if "added" in nodes and nodes.added.iloc[0] else None


def with_root_named(table: pd.DataFrame, root: str | None) -> pd.DataFrame:
    """Put words in place of the added `root` in a table of an evaluation, for people to read."""
    if root is None:
        return table
    table = table.copy()
    if "node" in table:
        table["name"] = table["name"].mask(table.node == root, _ALL_ROWS)
    if "label_name" in table:
        for side in ("label", "prediction"):
            is_root = table[side] == root
            words = table.kind.map(_WORDS_BY_KIND) if "kind" in table else NO_ANSWER
            for column in (side, f"{side}_name"):
                table[column] = table[column].astype(object).mask(is_root, words)
    if "rarest_node" in table:
        table["rarest_node"] = table.rarest_node.replace(root, NO_ANSWER)
    return table
