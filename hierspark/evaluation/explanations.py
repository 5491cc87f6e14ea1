"""Where the loss comes from: ``per_node``, ``confusions``, ``subtrees`` and ``changes``.

A `risk` in these tables is a part of the classifier's calibrated risk: the loss of some rows,
divided by the weight of all rows.
"""

import heapq

import numpy as np
import pandas as pd
import pyarrow as pa

from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.metrics import divide
from hierspark.evaluation.sums import Confusions
from hierspark.evaluation.variances import node_f1
from hierspark.labels.counts import read_predictions
from hierspark.labels.label_sets import SHOWN_SEPARATOR
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import LabelMatcher
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

MAX_EXAMPLES = 5
_SUBTREES, _CHANGES = 20, 100
_LARGEST_PART = 0.1


def per_node_table(found: Assessment) -> pd.DataFrame:
    """Each node's precision, recall and accuracy over closed sets, and the loss in and at it."""
    taxonomy, tables = found.taxonomy, []
    for name, sums in zip(found.names, found.tally.classifiers, strict=False):
        held = sums.shared + sums.missed
        table = {
            "classifier": name,
            "index": np.arange(len(taxonomy), dtype=np.int32),
            "node": taxonomy.ids,
            "name": taxonomy.names,
            "depth": taxonomy.depth,
            "support": found.own.count,
            "predicted": sums.answers.round().astype(np.int64),
            "precision": divide(sums.shared, sums.shared + sums.wrong),
            "recall": divide(sums.shared, held),
            "accuracy": np.maximum(1 - (sums.missed + sums.wrong) / found.total_weight, 0),
            "f1": node_f1(sums, np.ones(len(taxonomy)))[0],
            "mean_loss": divide(sums.subtree_loss, held),
            "subtree_risk": sums.subtree_loss / found.total_weight,
            "edge_risk": sums.edge_loss / found.total_weight,
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def confusions_table(found: Assessment) -> pd.DataFrame:
    """Each classifier's costliest mistakes, first to last. An invalid prediction is null."""
    tables = []
    for name, sums, risk in zip(found.names, found.tally.classifiers, found.risks, strict=False):
        table = _named(found, sums.confusions)
        table.insert(0, "classifier", name)
        tables.append(table.assign(share=divide(table.risk.to_numpy(), risk)))
    return pd.concat(tables, ignore_index=True)


def subtrees_table(found: Assessment, confusions: pd.DataFrame) -> pd.DataFrame:
    """The subtrees whose rows cost most, with examples from their costliest `confusions`."""
    taxonomy, records = found.taxonomy, []
    for name, sums in zip(found.names, found.tally.classifiers, strict=False):
        shown = confusions[(confusions.classifier == name) & (confusions.examples.map(len) > 0)]
        sets = [MEMBER_SEPARATOR.join(_ids(taxonomy, text)) for text in shown.label]
        labels = read_predictions(LabelMatcher(taxonomy), pa.array(sets, pa.string()))
        below = labels.closed[labels.code].tocsc()
        for node in _heaviest_parts(taxonomy, sums.subtree_loss):
            loss, held = sums.subtree_loss[node], sums.shared[node] + sums.missed[node]
            ids = [ids[0] for ids in shown.examples.iloc[below[:, node].indices[:MAX_EXAMPLES]]]
            about = taxonomy.ids[node], taxonomy.names[node], taxonomy.path(node)
            parts = loss / held, loss / found.total_weight, loss / sums.subtree_loss[0]
            records.append((name, *about, found.own.count[node], *parts, ids))
    columns = "classifier node name path rows mean_loss risk share examples"
    return pd.DataFrame(records, columns=columns.split())


def changes_table(found: Assessment) -> pd.DataFrame:
    """The subtrees and confusions whose risk differs most: `classifier` less `versus`."""
    taxonomy, tables = found.taxonomy, []
    for (j, i), confusions in zip(found.comparisons, found.tally.changes, strict=True):
        change = found.tally.classifiers[j].subtree_loss - found.tally.classifiers[i].subtree_loss
        nodes = _heaviest_parts(taxonomy, change)
        subtrees = {
            "label": taxonomy.ids[nodes],
            "label_name": taxonomy.names[nodes],
            "risk": change[nodes] / found.total_weight,
        }
        for kind, table in (
            ("subtree", pd.DataFrame(subtrees)),
            ("confusion", _named(found, confusions)[:_CHANGES]),
        ):
            changed = table[table.risk.abs() > 1e-12]
            tables += changed.assign(
                classifier=found.names[j], versus=found.names[i], kind=kind
            ).to_dict("records")
    columns = "classifier versus kind label label_name prediction prediction_name rows risk"
    return pd.DataFrame(tables, columns=columns.split())


def _named(found: Assessment, confusions: Confusions) -> pd.DataFrame:
    table, taxonomy = confusions.table.to_pydict(), found.taxonomy
    columns = {}
    for side in ("label", "prediction"):
        columns[side] = pd.Series(table[side], dtype=object)
        named = {
            text: SHOWN_SEPARATOR.join(taxonomy.names[_nodes(taxonomy, text)])
            for text in set(table[side]) - {None}
        }
        names = [named.get(text) for text in table[side]]
        columns[f"{side}_name"] = pd.Series(names, dtype=object)
    risk = np.array(table["loss"], float) / found.total_weight
    return pd.DataFrame({**columns, "rows": np.array(table["rows"], np.int64), "risk": risk})


def _ids(taxonomy: Taxonomy, text: str) -> list[str]:
    """The members of a label or set as the tables show it."""
    return [text] if text in taxonomy else text.split(SHOWN_SEPARATOR)


def _nodes(taxonomy: Taxonomy, text: str) -> list[int]:
    return [taxonomy.index(node) for node in _ids(taxonomy, text) if node in taxonomy] or [0]


def _heaviest_parts(taxonomy: Taxonomy, loss: np.ndarray) -> list[int]:
    """Subtrees that do not contain one another, as broad as can be while each is a small part.

    A subtree gives way to its children while it holds over a tenth of the whole and they hold
    most of it.
    """
    size = np.abs(loss)
    limit = _LARGEST_PART * max(size[0], size[taxonomy.children(0)].sum())
    parts: list[int] = []
    waiting, seen = [(-size[0], 0)], {0}
    while waiting and len(parts) < _SUBTREES:
        node = heapq.heappop(waiting)[1]
        children = taxonomy.children(node)
        if (size[node] > limit or node == 0) and size[children].sum() > size[node] / 2:
            for child in set(children.tolist()) - seen:
                heapq.heappush(waiting, (-size[child], child))
                seen.add(child)
        elif size[node] > 0:
            parts.append(node)
    return parts
