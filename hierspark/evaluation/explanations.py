"""The tables that show where the loss comes from: `per_node`, `confusions`, `subtrees`, `changes`.

A `risk` in these tables is a part of the classifier's calibrated risk: the loss of some rows,
divided by the weight of all rows. A `share` is that part as a fraction of the whole risk. A
*confusion* is a pair of a true label and a mistaken prediction.

The table `penalised_nodes` does the same for the business risk, and `unknown_predictions` lists the
categories that a classifier invented.
"""

import heapq

import numpy as np
import pandas as pd
import pyarrow as pa

from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.metrics import BUSINESS_RISK, divide
from hierspark.evaluation.sums import Confusions
from hierspark.labels.label_sets import SHOWN_SEPARATOR
from hierspark.labels.raw_labels import read_predictions
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import LabelMatcher
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

MAX_EXAMPLES = 5
MAX_TEXT_CHARACTERS = 300
_MAX_SUBTREES = 20
_MAX_UNKNOWN_PREDICTIONS = 1_000
_MAX_CHANGED_CONFUSIONS = 100
_MAX_SUBTREE_FRACTION = 0.1


def per_node_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate each node's precision, recall, accuracy and loss, for each classifier.

    A node counts as true, or as predicted, when it or any of its descendants is.
    """
    taxonomy, total_weight = assessment.taxonomy, assessment.total_weight
    tables = []
    for name, sums in assessment.sums_by_name.items():
        true_weight = sums.shared + sums.missed
        columns = {
            "classifier": name,
            "index": np.arange(len(taxonomy), dtype=np.int32),
            "node": taxonomy.ids,
            "name": taxonomy.names,
            "depth": taxonomy.depth,
            "support": assessment.own_marginals.count,
            "predicted": sums.predicted_rows.round().astype(np.int64),
            "precision": divide(sums.shared, sums.shared + sums.wrong),
            "recall": divide(sums.shared, true_weight),
            "accuracy": np.maximum(1 - (sums.missed + sums.wrong) / total_weight, 0),
            "f1": sums.node_f1(np.ones(len(taxonomy)))[0],
            "mean_loss": divide(sums.subtree_loss, true_weight),
            "subtree_risk": sums.subtree_loss / total_weight,
            "edge_risk": sums.edge_loss / total_weight,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def confusions_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate each classifier's confusions, costliest first. An invalid prediction is null."""
    tables = []
    for name, sums in assessment.sums_by_name.items():
        table = _describe_confusions(assessment, sums.confusions)
        table.insert(0, "classifier", name)
        tables.append(table.assign(share=divide(table.risk.to_numpy(), assessment.risks[name])))
    return pd.concat(tables, ignore_index=True)


def subtrees_table(assessment: Assessment, confusions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the subtrees whose rows cost each classifier the most.

    `confusions` is the `confusions_table` with a column `examples` of row ids, and perhaps one of
    `example_texts`. A subtree takes one example from each of its costliest confusions.
    """
    taxonomy = assessment.taxonomy
    example_cols = [name for name in ("examples", "example_texts") if name in confusions]
    records = []
    for name, sums in assessment.sums_by_name.items():
        has_examples = confusions[example_cols[-1]].map(len) > 0
        candidates = confusions[(confusions.classifier == name) & has_examples]
        texts = [MEMBER_SEPARATOR.join(_member_ids(taxonomy, text)) for text in candidates.label]
        labels = read_predictions(LabelMatcher(taxonomy), pa.array(texts, pa.string()))
        is_below = labels.closed[labels.code].tocsc()  # (n_candidates, n_nodes)
        for node in _costliest_subtrees(taxonomy, sums.subtree_loss):
            loss = sums.subtree_loss[node]
            examples = candidates.iloc[is_below[:, node].indices[:MAX_EXAMPLES]]
            record = {
                "classifier": name,
                "node": taxonomy.ids[node],
                "name": taxonomy.names[node],
                "path": taxonomy.path(node),
                "rows": assessment.own_marginals.count[node],
                "mean_loss": loss / (sums.shared[node] + sums.missed[node]),
                "risk": loss / assessment.total_weight,
                "share": loss / sums.subtree_loss[0],
                **{key: [found[0] for found in examples[key] if found] for key in example_cols},
            }
            records.append(record)
    columns = "classifier node name path rows mean_loss risk share"
    return pd.DataFrame(records, columns=[*columns.split(), *example_cols])


def unknown_predictions_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate each classifier's commonest predictions that match no node, with the reason."""
    matcher = LabelMatcher(assessment.reader.relabelling.given)
    records = [
        (name, row["prediction"], row["rows"], matcher.reason(row["prediction"]))
        for name, unknown in zip(assessment.names, assessment.sums.unknown, strict=True)
        for row in unknown.table[:_MAX_UNKNOWN_PREDICTIONS].to_pylist()
    ]
    return pd.DataFrame(records, columns=["classifier", "prediction", "rows", "reason"])


def changes_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate the subtrees and confusions whose risk differs most: `classifier` less `versus`."""
    taxonomy, names, sums = assessment.taxonomy, assessment.names, assessment.sums
    records = []
    for (first, second), confusions in zip(assessment.comparisons, sums.changes, strict=True):
        change = sums.classifiers[first].subtree_loss - sums.classifiers[second].subtree_loss
        nodes = _costliest_subtrees(taxonomy, change)
        subtrees = {
            "label": taxonomy.ids[nodes],
            "label_name": taxonomy.names[nodes],
            "risk": change[nodes] / assessment.total_weight,
        }
        tables = {
            "subtree": pd.DataFrame(subtrees),
            "confusion": _describe_confusions(assessment, confusions)[:_MAX_CHANGED_CONFUSIONS],
        }
        for kind, table in tables.items():
            changed = table[table.risk.abs() > 1e-12]
            changed = changed.assign(classifier=names[first], versus=names[second], kind=kind)
            records += changed.to_dict("records")
    columns = "classifier versus kind label label_name prediction prediction_name rows risk"
    return pd.DataFrame(records, columns=columns.split())


def penalised_nodes_table(assessment: Assessment) -> pd.DataFrame | None:
    """Tabulate the mistakes about each node that the penalties list, for each classifier.

    A loss is a total over rows, whose weights are scaled to a mean of 1.
    `hierspark.evaluation.penalised_nodes` says what a node is charged.
    """
    if (penalties := assessment.reader.penalties) is None:
        return None
    taxonomy, nodes, n_rows = assessment.taxonomy, penalties.nodes, assessment.n_rows
    scale = n_rows / assessment.total_weight
    business_risks = assessment.values[:, assessment.metric_names.index(BUSINESS_RISK), 0]
    tables = []
    for j, name in enumerate(assessment.names):
        sums = assessment.sums.classifiers[j].penalised
        risk = (sums.missed_loss + sums.wrong_loss + sums.inside_loss) / assessment.total_weight
        columns = {
            "classifier": name,
            "node": taxonomy.ids[nodes],
            "name": taxonomy.names[nodes],
            "support": assessment.own_marginals.count[nodes],
            "missed_rows": sums.missed_rows.round().astype(np.int64),
            "missed_loss": sums.missed_loss * scale,
            "wrong_rows": sums.wrong_rows.round().astype(np.int64),
            "wrong_loss": sums.wrong_loss * scale,
            "inside_loss": sums.inside_loss * scale,
            "risk": risk,
            "share": divide(risk, business_risks[j]),
        }
        costliest_first = np.argsort(-risk.astype(np.float32), kind="stable")  # ties stay ties
        tables.append(pd.DataFrame(columns).iloc[costliest_first])
    return pd.concat(tables, ignore_index=True)


def _describe_confusions(assessment: Assessment, confusions: Confusions) -> pd.DataFrame:
    """Add the names of the labels and predictions, and turn each loss into a risk."""
    table, taxonomy = confusions.table.to_pydict(), assessment.taxonomy
    columns = {}
    for side in ("label", "prediction"):
        names = {text: _member_names(taxonomy, text) for text in set(table[side]) - {None}}
        columns[side] = pd.Series(table[side], dtype=object)
        columns[f"{side}_name"] = pd.Series([names.get(text) for text in table[side]], dtype=object)
    risk = np.array(table["loss"], float) / assessment.total_weight
    return pd.DataFrame({**columns, "rows": np.array(table["rows"], np.int64), "risk": risk})


def _member_ids(taxonomy: Taxonomy, text: str) -> list[str]:
    """Split a label or set, as the tables show it, into ids. An id may contain the separator."""
    return [text] if text in taxonomy else text.split(SHOWN_SEPARATOR)


def _member_names(taxonomy: Taxonomy, text: str) -> str:
    """Replace the ids in a label or set, as the tables show it, with the nodes' names."""
    nodes = [taxonomy.index(node) for node in _member_ids(taxonomy, text) if node in taxonomy]
    return SHOWN_SEPARATOR.join(taxonomy.names[nodes or [0]])


def _costliest_subtrees(taxonomy: Taxonomy, subtree_loss: np.ndarray) -> list[int]:
    """Choose subtrees of large absolute loss that do not contain one another.

    Starting from the root, a subtree is replaced by its children while it has over a tenth of the
    whole loss and they have most of its own.
    """
    size = np.abs(subtree_loss)
    max_size = _MAX_SUBTREE_FRACTION * max(size[0], size[taxonomy.children(0)].sum())
    chosen: list[int] = []
    heap, seen = [(-size[0], 0)], {0}
    while heap and len(chosen) < _MAX_SUBTREES:
        _, node = heapq.heappop(heap)
        children = taxonomy.children(node)
        if (size[node] > max_size or node == 0) and size[children].sum() > size[node] / 2:
            for child in set(children.tolist()) - seen:
                heapq.heappush(heap, (-size[child], child))
                seen.add(child)
        elif size[node] > 0:
            chosen.append(node)
    return chosen
