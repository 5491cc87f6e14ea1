import numpy as np
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from numpy.testing import assert_allclose
from pyspark.sql import functions as F
from support import oracles
from support.corpora import MUSIC, MUSIC_LABELS, indices

import hierspark
from hierspark.loss import permutations
from hierspark.spark.runtime.cluster import context
from hierspark.spark.runtime.placement import partition_keys

LABELS = indices(MUSIC, MUSIC_LABELS)


@pytest.fixture
def music(spark):
    return spark.createDataFrame(list(enumerate(MUSIC_LABELS)), "id long, label string")


def matrix(costs):
    return np.array([row.costs for row in costs.orderBy("id").collect()])


@pytest.mark.portable
def test_marginals(spark, music):
    nodes = hierspark.label_marginals(music, MUSIC).where("node in ('classical', 'vivaldi')")
    shown = nodes.select(
        "node",
        "parents",
        "direct_count",
        "count",
        "parents_count",
        "p",
        "information",
        "edge_weight",
    )
    expected = [
        ("classical", ["music"], 0, 4, 6, 1 / 2, 1 / 5 + 1 / 6 + 1 / 7 + 1 / 8, 1 / 5 + 1 / 6),
        ("vivaldi", ["classical"], 1, 1, 4, 1 / 8, 481 / 280, 1 / 2 + 1 / 3 + 1 / 4),
    ]
    assert_approx_df_equality(shown, spark.createDataFrame(expected, shown.schema), 1e-12)


@pytest.mark.portable
@pytest.mark.parametrize("kind", ["calibrated", "augmented", "figure2"])
def test_exact_costs_and_many_scans_reach_the_mean_over_permutations(music, kind, tmp_path):
    expected = [oracles.mean_costs(MUSIC, LABELS, row, kind) for row in range(8)]
    for options, tolerance in (({"estimator": "exact"}, 1e-6), ({"permutations": 4000}, 0.06)):
        costs = hierspark.cost_matrix(music, MUSIC, cost_kind=kind, scratch=tmp_path, **options)
        assert_allclose(matrix(costs), expected, atol=tolerance)


def test_the_seed_alone_decides_the_costs(spark, monkeypatch):
    monkeypatch.setattr(permutations, "_MAX_BLOCK_ROWS", 40)
    rows = spark.createDataFrame(list(enumerate(MUSIC_LABELS * 40)), "id long, label string")
    expected = hierspark.cost_matrix(rows, MUSIC, seed=3)
    for other in (
        rows.orderBy("label").coalesce(1),
        rows.repartition(7).sortWithinPartitions(F.desc("id")),
    ):
        assert_df_equality(
            hierspark.cost_matrix(other, MUSIC, seed=3), expected, ignore_row_order=True
        )
    assert not np.allclose(matrix(hierspark.cost_matrix(rows, MUSIC, seed=4)), matrix(expected))


def test_small_blocks_of_sorted_input_are_unbiased(spark, monkeypatch):
    monkeypatch.setattr(permutations, "_MAX_BLOCK_ROWS", 50)
    labels = ["jazz"] * 397 + ["sport"] * 2 + ["vivaldi"]
    rows = spark.createDataFrame(list(enumerate(labels)), "id long, label string")
    exact = matrix(hierspark.cost_matrix(rows, MUSIC, estimator="exact"))
    scans = [
        matrix(hierspark.cost_matrix(rows, MUSIC, seed=seed, permutations=64)) for seed in range(4)
    ]
    # A scan that stopped at its block's end would be 1 to 2 nats short for the rare labels.
    assert_allclose(np.mean(scans, axis=(0, 1)), exact.mean(axis=0), atol=0.08)


@pytest.mark.portable
@pytest.mark.parametrize("change", ["relabelled", "shortened", "emptied"])
def test_costs_are_of_the_rows_counted_or_fail_when_used(spark, tmp_path, change):
    file = tmp_path / "labels"
    file.write_text(" ".join(MUSIC_LABELS))
    label = F.udf(lambda at: [*file.read_text().split(), *[None] * 8][at], "string")
    rows = spark.range(8).withColumn("label", label("id")).dropna()
    costs = hierspark.cost_matrix(rows, MUSIC, estimator="exact")
    expected = matrix(costs)
    changed = {"relabelled": MUSIC_LABELS[::-1], "shortened": MUSIC_LABELS[:5], "emptied": []}
    file.write_text(" ".join(changed[change]))
    if context(spark):
        assert_allclose(matrix(costs), expected)
    else:
        with pytest.raises(Exception, match="has changed since its labels were counted"):
            costs.first()


def test_an_input_that_changes_with_every_read_is_read_once(spark):
    import random

    unstable = F.udf(lambda: random.choice(["jazz", "sport"]), "string").asNondeterministic()
    rows = spark.range(50).withColumn("label", unstable())
    costs = hierspark.cost_matrix(rows, MUSIC, estimator="exact").collect()
    jazz = [row for row in costs if row.label == "jazz"]
    assert jazz[0].costs[0] == pytest.approx(
        float(oracles.h(49) - oracles.h(len(jazz) - 1)), abs=1e-5
    )


def test_layouts_hold_the_same_entries(music):
    dense, path, by_label = (
        hierspark.long_costs(
            hierspark.cost_matrix(music, MUSIC, estimator="exact", layout=layout), MUSIC
        )
        for layout in ("dense", "path", "label")
    )
    assert (dense.count(), by_label.count()) == (8 * 7, 4 * 7)
    assert path.exceptAll(dense).isEmpty()
    assert {row.node for row in path.where("id = 0").collect()} == set(MUSIC.ids) - {
        "vivaldi",
        "other",
    }
    assert_df_equality(
        by_label.where("id = 'jazz'").drop("id"),
        dense.where("id = 0").drop("id"),
        ignore_row_order=True,
    )


def test_reference_marginals_leave_no_row_out(music):
    nodes = hierspark.label_marginals(music, MUSIC)
    costs = matrix(hierspark.cost_matrix(music.where("id = 0"), MUSIC, marginals=nodes))
    assert costs[0, 0] == pytest.approx(float(oracles.h(8) - oracles.h(2)))


def test_interior_labels_stay_or_move_to_a_leaf(spark):
    rows = spark.createDataFrame([(1, "music"), (2, "music"), (3, "jazz")], "id long, label string")
    stays, moves = (
        hierspark.cost_matrix(rows, MUSIC, estimator="exact", interior_labels=how)
        .where("id = 1")
        .first()
        for how in ("node", "leaf")
    )
    assert (stays.label, stays.costs[1]) == ("music", 0)
    assert (moves.label, moves.costs[1], moves.costs[moves.label_index]) == ("music/*", 0.5, 0)


@pytest.mark.portable
def test_odd_column_names_and_numeric_labels(spark, tmp_path):
    taxonomy = hierspark.Taxonomy.from_edges([(10_000_000, None), (2, None)])
    rows = spark.createDataFrame(
        [("a", 1e7, None), ("b", 2.0, "x")], "a string, b double, c string"
    )
    rows = rows.toDF("row.id", "the `label`", "a.b c")
    options = {"id_col": "row.id", "label_col": "the `label`", "keep_col": "a.b c"}
    costs = hierspark.cost_matrix(rows, taxonomy, scratch=tmp_path, **options).orderBy("id")
    assert [(row.label, row["a.b c"]) for row in costs.collect()] == [
        ("10000000", None),
        ("2", "x"),
    ]


def test_a_huge_dense_matrix_points_to_the_other_layouts(spark):
    taxonomy = hierspark.Taxonomy.from_edges([(k, k // 40) for k in range(1, 60_000)])
    rows = spark.range(100_000).withColumn("label", F.col("id") % 60_000)
    with pytest.warns(hierspark.HiersparkWarning, match='24 GB. `layout="path"`'):
        hierspark.cost_matrix(rows, taxonomy)


@pytest.mark.portable
def test_partition_keys_land_one_in_each_partition(spark):
    keys = spark.createDataFrame([(key,) for key in partition_keys(6).tolist()], "key int")
    placed = keys.repartition(6, "key").select(F.spark_partition_id()).collect()
    assert [row[0] for row in placed] == list(range(6))


@pytest.mark.portable
def test_the_least_and_greatest_seeds_scan_and_differ(music):
    least, greatest = (
        matrix(hierspark.cost_matrix(music, MUSIC, seed=seed)) for seed in (-(2**63), 2**63 - 1)
    )
    assert not least[range(8), LABELS].any()
    assert not np.allclose(least, greatest)
