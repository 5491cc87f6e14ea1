"""Carrying a trained model to a new version of its taxonomy, without the training rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from hierspark.features.blocks import CombinedFeaturiser, Featuriser, Part, parts_of
from hierspark.features.text import TextFeaturiser
from hierspark.labels.marginals import Marginals
from hierspark.labels.migration import migrate_marginals, migrate_sets
from hierspark.learners.base.node_rows import NodeRows, with_node_rows
from hierspark.learners.migrated.new_labels import RIVAL, NewLabels
from hierspark.learners.migrated.scorer import MigratedScorer
from hierspark.learners.migrated.scores import ScoreMap
from hierspark.loss.penalties import Penalties
from hierspark.model.classifier import Model
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.reference import ReferenceRows
from hierspark.taxonomy.node_map import NodeMap


def migrate_model(model: Model, step: NodeMap) -> Model:
    """Return a model that predicts in `step.new`, with all that can be carried there."""
    featuriser, scorer = _migrate_scorer(model, step)
    known = scorer.marginals
    held_out = model.held_out and _migrate_held_out(model.held_out, model, step, known)
    curve = model.curve if known.is_single_path else None
    if curve and held_out and not (step.is_continued.all() and not step.is_moved.any()):
        labels = held_out.truth.indices[held_out.truth.indptr[1:] - 1]
        curve = CorrectnessCurve.fit(known, held_out.scores, labels)
    has_costs = model.label_costs is not None and known.is_single_path
    return replace(
        model,
        featuriser=featuriser,
        scorer=scorer,
        reranker=None,
        node_rows=_node_rows(scorer),
        held_out=held_out or None,
        curve=curve,
        penalties=model.penalties and _migrate_penalties(model.penalties, step),
        label_costs=_migrate_label_costs(model, step, known) if has_costs else None,
    )


def carries_penalty(step: NodeMap) -> np.ndarray:
    """Mark the old nodes whose penalties have a place: they go on, or merge into a leaf.

    On an interior node, a merged node's factors would spread to a subtree that never had them.
    """
    is_carried = step.is_continued | np.append(step.new.is_leaf, False)[step.target]
    is_carried[list(step.orphans)] = False
    return is_carried


def _migrate_scorer(model: Model, step: NodeMap) -> tuple[Featuriser, MigratedScorer]:
    """Wrap the scorer of training, and give the featuriser the terms of any new labels."""
    parts = list(parts_of(model.featuriser, len(model.columns)))
    if isinstance(model.scorer, MigratedScorer):
        scorer = replace(model.scorer, node_map=model.scorer.node_map.then(step))
        if scorer.new_labels:
            parts = [parts[0], *(part for part in parts[1:] if part.kind != "text")]
    else:
        trained = model.scorer
        scorer = MigratedScorer(trained.marginals, step, trained, model.reranker, model.node_rows)
    counted = with_node_rows(scorer.trained.marginals, scorer.node_rows, sign=-1)
    marginals = migrate_marginals(counted, scorer.node_map)

    earlier, scorer = scorer.new_labels, replace(scorer, new_labels=None, new_features=range(0))
    if isinstance(text := parts[0].featuriser, TextFeaturiser):
        texts = NodeRows.of(marginals)
        is_new = (step.new.is_leaf & (scorer.node_map.source < 0))[texts.nodes]
        if new := _with_earlier_texts(texts.take(is_new), earlier, step):
            known = texts.take(~np.isin(texts.nodes, new.nodes))
            new_labels, terms = NewLabels.fit(new, known, text)
            added = [Part(terms, (column,)) for column in parts[0].inputs]
            position = len(parts) - (parts[-1].kind == "embedding")  # which must stay the last
            start = sum(part.featuriser.size for part in parts[:position])
            parts[position:position] = added
            new_features = range(start, start + terms.size * len(added))
            scorer = replace(scorer, new_labels=new_labels, new_features=new_features)
    featuriser = CombinedFeaturiser(tuple(parts)) if len(parts) > 1 else parts[0].featuriser
    return featuriser, replace(scorer, marginals=with_node_rows(marginals, _node_rows(scorer)))


def _with_earlier_texts(texts: NodeRows, earlier: NewLabels | None, step: NodeMap) -> NodeRows:
    """Add the texts of an earlier migration's new labels, if those have a successor."""
    if earlier is None:
        return texts
    kept = earlier.texts.take(~np.isin(earlier.texts.nodes, [RIVAL, *step.orphans]))
    nodes = np.append(texts.nodes, step.target[kept.nodes])
    return NodeRows(nodes, np.append(texts.texts, kept.texts)).take(nodes >= 0)


def _node_rows(scorer: MigratedScorer) -> np.ndarray:
    """Count each new node's texts: those of training, and one for a new label."""
    counts = np.zeros(len(scorer.node_map.new), np.int64)
    if scorer.node_rows is not None:
        counts += scorer.node_rows @ scorer.node_map.by_label
    if scorer.new_labels:
        counts[scorer.new_labels.nodes] += 1
    return counts


def _migrate_held_out(
    rows: ReferenceRows, model: Model, step: NodeMap, known: Marginals
) -> ReferenceRows:
    """Convert the scores and the labels, and leave out the rows that have no label left."""
    truth = migrate_sets(rows.truth, step)
    kept = np.flatnonzero(truth.getnnz(axis=1))
    scores = ScoreMap(step, model.scorer.marginals, known)(rows.scores)
    return ReferenceRows(scores[kept], truth[kept])


def _migrate_penalties(penalties: Penalties, step: NodeMap) -> Penalties | None:
    """Move each penalty to its node's successor. Nodes that merge take the largest."""
    is_carried = carries_penalty(step)[penalties.nodes]
    nodes, position = np.unique(step.target[penalties.nodes[is_carried]], return_inverse=True)
    values = np.full((len(nodes), len(penalties.values)), np.nan)
    np.fmax.at(values, position, penalties.values.T[is_carried])
    return Penalties(step.new, nodes, values.T) if len(nodes) else None


def _migrate_label_costs(model: Model, step: NodeMap, known: Marginals) -> np.ndarray:
    """Convert the table of labels by nodes.

    Labels that merge take the mean of their rows. An added node costs what its parent does, and a
    new label is confused with any other at the highest cost among its nearest known relatives.
    """
    new, old_rows = step.new, model.scorer.marginals.direct_count
    old_labels, labels = np.flatnonzero(old_rows), np.flatnonzero(known.direct_count)
    weights = (sparse.diags(np.float64(old_rows)) @ step.by_label)[old_labels][:, labels].T
    totals = np.asarray(weights.sum(axis=1))
    source = np.append(max(step.source[0], 0), step.source[1:])
    for node in np.flatnonzero(source < 0):  # parents come first
        source[node] = source[new.parent[node]]
    costs = (weights @ model.label_costs / np.where(totals, totals, 1))[:, source]

    is_priced = totals.ravel() > 0
    lowest = costs[is_priced].min()
    for row in np.flatnonzero(~is_priced):
        for above in new.ancestors(labels[row])[::-1]:
            relatives = is_priced & (above <= labels) & (labels < new.subtree_end[above])
            if relatives.sum() > 1:
                break
        costs[row] = costs[relatives].max(axis=0)
        costs[:, labels[row]] = costs[:, labels[relatives]].max(axis=1)
        costs[row, labels[row]] = lowest
    return costs
