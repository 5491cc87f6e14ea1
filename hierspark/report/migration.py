"""The account of a migration: what changed, what was carried and how well, and when to retrain."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from hierspark.labels.marginals import Marginals
from hierspark.labels.migration import has_single_labels
from hierspark.learners.migrated.scorer import MigratedScorer
from hierspark.model.classifier import Model
from hierspark.model.migration import carries_penalty
from hierspark.report.terminal import cell
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy.node_map import NodeMap

_MAX_LISTED = 5
_RETRAIN_SHARE = 0.05  # of the training rows, whose labels moved or were removed


@dataclass
class Account:
    """The lines under each heading of the account. `run.json` stores them under these names."""

    changes: list[str]
    exact: list[str] = field(default_factory=list)
    approximated: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        sections = {
            "Changes": self.changes or ["None."],
            "Carried exactly": self.exact,
            "Approximated": self.approximated or ["Nothing."],
            "Dropped": self.dropped,
            "Next": self.advice,
        }
        wrap = textwrap.TextWrapper(100, "  ", "    ", break_on_hyphens=False).fill
        return "\n".join(
            "\n".join([f"{title}:", *map(wrap, lines)])
            for title, lines in sections.items()
            if lines
        )


def account_of_marginals(before: Nodes, after: Nodes, step: NodeMap) -> Account:
    """Describe the migration of marginals."""
    account = _account_of_counts(before.given, after.given, step)
    if after.smoothing:
        account.exact.append(f"The smoothing of {after.smoothing:g}, now for the new leaves too.")
    if before.relabelling.is_added.any():
        account.exact.append("A leaf of its own for each interior label.")
    if len(empty := np.flatnonzero((step.source < 0) & (after.given.count == 0))):
        account.approximated.append(
            f"No rows, and so the highest edge weight, for {_listed(step.new.ids[empty])}."
        )
    if account.approximated:
        account.advice.append("Count again once rows are labelled in the new taxonomy.")
    if step.old != step.new:
        account.advice.append("Risks under these marginals cannot be compared with earlier ones.")
    return account


def account_of_model(before: Model, after: Model, step: NodeMap) -> Account:
    """Describe the migration of a model."""
    account = _account_of_counts(before.marginals, after.marginals, step)
    scorer, new = after.scorer, step.new
    assert isinstance(scorer, MigratedScorer)
    named = scorer.new_labels.nodes if scorer.new_labels else np.zeros(0, int)
    is_lost = (step.target < 0) & (before.scorer.marginals.direct_count > 0)
    is_same = step.is_continued.all() and not step.is_moved.any() and (step.source >= 0).all()
    single = has_single_labels(scorer.trained.marginals)

    takers = " until a new label claims a row" * bool(len(named) and single)
    if single and is_lost.any():
        account.approximated.append("The other labels share the probability of those dropped.")
    account.exact.insert(0, f"The trained weights, and each kept label's probability{takers}.")
    if not scorer.trained.marginals.is_single_path and len(changed := _changed_subtrees(step)):
        account.approximated.append(f"The probabilities of the subtrees {_listed(changed)}.")
    if len(named):
        account.approximated.append(
            f"Known only by the words of their names and descriptions: {_listed(new.ids[named])}."
        )
    is_unknown = new.is_leaf & (step.source < 0) & (scorer.marginals.count == 0)
    if is_unknown.any():
        cause = "they have no name in words" if after.text_cols else "the model reads no text"
        account.dropped.append(f"Never predicted, as {cause}: {_listed(new.ids[is_unknown])}.")
    _add_attachments(account, before, after, step, bool(is_same))

    whole, counted = scorer.node_map, scorer.trained.marginals.direct_count
    is_displaced = np.append(new.closure(np.arange(len(new))) @ whole.is_moved, True)[whole.target]
    share = counted[is_displaced | ~whole.is_continued].sum() / max(counted.sum(), 1)
    if share > _RETRAIN_SHARE:
        account.advice.append(
            f"Retrain soon: {share:.0%} of the training labels have moved, merged or gone, and the "
            "classifiers still compare them with their old siblings."
        )
    if len(named) or is_unknown.any():
        account.advice.append(
            "Retrain once each new label has ten or so labelled rows. Until then, rows that do not "
            "use its words go to other labels."
        )
    if not account.advice:
        account.advice.append("There is no need to retrain, unless a label's meaning has changed.")
    return account


def _add_attachments(
    account: Account, before: Model, after: Model, step: NodeMap, is_same: bool
) -> None:
    """Say what became of the held-out rows, the thresholds, the penalties and the costs."""
    carried = account.exact if is_same else account.approximated
    if after.held_out:
        carried.append(
            f"The {len(after.held_out):,} held-out rows behind expected_loss, precision and monitor"
            + ("." if is_same else ": relabelled, but none is of a new label.")
        )
    elif before.held_out:
        account.dropped.append("The held-out rows, none of which has a label left.")
    if after.curve:
        how = "as they were" if after.curve is before.curve else "refitted to those rows"
        carried.append(f"The thresholds for correctness, {how}.")
    elif before.curve:
        account.dropped.append("The thresholds for correctness, which need a tree.")
    if after.penalties:
        moved = " A moved node inherits those of its new parent." * bool(step.is_moved.any())
        account.exact.append(f"The penalties of {len(after.penalties.nodes):,} node(s).{moved}")
    if before.penalties:
        nodes = before.penalties.nodes
        if len(lost := nodes[~carries_penalty(step)[nodes]]):
            account.dropped.append(f"The penalties of {_listed(step.old.ids[lost])}.")
    if after.label_costs is not None:
        guessed = ": as they were for moved nodes, and from their relatives for added ones"
        carried.append(f"The costs of each label{'' if is_same else guessed}.")
    elif before.label_costs is not None:
        account.dropped.append("The costs of each label, which need a tree.")


def _account_of_counts(before: Marginals, after: Marginals, step: NodeMap) -> Account:
    """Start an account with the changes, and with what became of the label counts."""
    account = Account(_changes(step))
    if has_single_labels(before) or not len(changed := _changed_subtrees(step)):
        account.exact.append(f"The label counts of {after.rows:,.0f} rows.")
    else:
        account.exact.append("The label counts of the subtrees that did not change.")
        account.approximated.append(
            f"The counts of {_listed(changed)}, as it is not known which labels share rows."
        )
    if n_dropped := before.direct_count[step.target < 0].sum():
        account.dropped.append(f"{n_dropped:,.0f} uses of the labels that have no successor.")
    if orphans := [node for node in step.orphans if before.direct_count[node]]:
        account.approximated.append(
            f"The rows of {_listed(step.old.ids[orphans])} go to the nearest ancestor that is "
            "left. Name a successor in a label map, or an empty one to drop them."
        )
    return account


def _changes(step: NodeMap) -> list[str]:
    """List the nodes that were added, removed, renamed, moved and merged."""
    old, new, kept = step.old, step.new, np.flatnonzero(step.source >= 0)
    source = step.source[kept]
    is_removed = step.target < 0
    is_removed[list(step.orphans)] = True

    def arrows(nodes: np.ndarray) -> list[str]:
        return [f"{old.ids[node]} -> {new.ids[step.target[node]]}" for node in nodes]

    changes = {
        "added": list(new.ids[step.source < 0]),
        "removed": list(old.ids[is_removed]),
        "with a new id": arrows(source[old.ids[source] != new.ids[kept]]),
        "renamed": list(new.ids[kept[old.names[source] != new.names[kept]]]),
        "moved": list(new.ids[step.is_moved]),
        "merged": arrows(np.flatnonzero(~step.is_continued & ~is_removed)),
    }
    return [f"{len(nodes):,} {kind}: {_listed(nodes)}" for kind, nodes in changes.items() if nodes]


def _changed_subtrees(step: NodeMap) -> np.ndarray:
    """Return the ids of the new nodes that gained or lost old ones."""
    return step.new.ids[step.by_subtree.getnnz(axis=0) > 1]


def _listed(items: Iterable[str]) -> str:
    items = list(items)
    more = f", and {len(items) - _MAX_LISTED:,} more" * (len(items) > _MAX_LISTED)
    return ", ".join(map(cell, items[:_MAX_LISTED])) + more
