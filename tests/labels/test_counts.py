"""Counting and matching labels, whole or in parts."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.testing import assert_array_equal

from hierspark import Taxonomy
from hierspark.compute.reduction import in_one_piece, in_parts
from hierspark.labels.counts import sum_label_counts
from hierspark.labels.raw_labels import read_predictions
from hierspark.taxonomy.matching import LabelMatcher

TAXONOMY = Taxonomy.from_edges([(f"n{k}", f"n{k // 4}") for k in range(1, 40)])


def test_matching_in_bulk_agrees_with_the_matcher():
    matcher = LabelMatcher(replace(TAXONOMY, aliases={"n5": "n6", "old": "n7"}))
    labels = ["n1", "n5", "old", " N9", "n0 > n2", "stray", "", " ", None, "n1"]
    expected = matcher.match(labels).nodes
    assert expected[:4].tolist() == [TAXONOMY.index(node) for node in ("n1", "n6", "n7", "n9")]
    sets = read_predictions(matcher, pa.array(labels))
    assert_array_equal(np.where(sets.invalid[sets.code], -1, sets.nodes), expected)


def test_parts_are_small_keep_a_label_together_and_add_up():
    labels = np.random.default_rng(0).choice(TAXONOMY.ids, 400)
    table = pa.table({"label": labels, "rows": np.arange(400)})
    parts = in_parts(table, 50)(lambda part: (part["label"].to_pylist(),))
    assert max(map(len, parts)) < 75
    assert sum(len(set(part)) for part in parts) == len(set(labels))
    whole, cut = (
        sum_label_counts(reduce, TAXONOMY, "error")
        for reduce in (in_one_piece(table), in_parts(table, 50))
    )
    assert cut.marginals.fingerprint == whole.marginals.fingerprint
