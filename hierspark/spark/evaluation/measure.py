"""Evaluating the classifiers of a DataFrame."""

from dataclasses import replace

import pandas as pd
from pyspark.sql import DataFrame

from hierspark.compute.reduction import in_one_piece
from hierspark.evaluation import estimates, explanations, ranking, reliability
from hierspark.evaluation.assess import Assessment, assess
from hierspark.evaluation.distances import distance_facts, read_distances, require_distances
from hierspark.evaluation.gates import check_names, gates_table
from hierspark.evaluation.metrics import metric_names
from hierspark.evaluation.results import EvaluationTables
from hierspark.labels.marginals import require_single_path
from hierspark.options.evaluation import EvaluateOptions
from hierspark.spark.evaluation import scanned_risk
from hierspark.spark.evaluation.outcomes import (
    ID_COUNTS,
    OutcomeRows,
    classifier_names,
    count_cells,
    gather,
)
from hierspark.spark.evaluation.sample_ids import example_ids
from hierspark.spark.io.locations import locate
from hierspark.spark.labels.marginals import read_reference
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.reduction import reducer, row_reducer
from hierspark.taxonomy import Taxonomy

_SCORES_IN_A_PART = 2**21


def measure(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: EvaluateOptions
) -> tuple[Assessment, OutcomeRows]:
    """Assess every classifier, in one aggregation of the rows and a look at any scores."""
    names = classifier_names(frame, options)
    known = [*metric_names(taxonomy.depth.max()), *estimates.OTHER_METRICS, *ID_COUNTS]
    check_names(options, names, known)
    if any(gate.metric == "structured_distance" for gate in options.gates):
        require_distances(taxonomy, options)
    file = options.node_distances
    distances = read_distances(locate(cluster.spark, file), taxonomy) if file else None
    reference = read_reference(cluster.spark, taxonomy, options)
    with cluster.stage("Scoring predictions"):
        outcomes = gather(frame, names, taxonomy, options)
        reduce = reducer(cluster, count_cells(outcomes.frame), len(names))
        found = assess(reduce, names, taxonomy, reference, options, distances)
    if options.estimator in ("scan", "landing-strip"):
        require_single_path(
            found.label_counts.marginals, f"--estimator {options.estimator}", "--estimator exact"
        )
    auprc = {name: _auprc(cluster, rows, found, name) for name, rows in outcomes.scores.items()}
    return replace(found, auprc=auprc), outcomes


def _auprc(cluster: Cluster, rows: DataFrame, found: Assessment, name: str) -> float:
    codes, nodes = found.label_counts.codes, len(found.label_counts.codes.taxonomy)
    with cluster.stage("Ranking scores"):
        if ranking.is_small(found.label_counts.rows["read"], nodes):
            return ranking.auprc(in_one_piece(arrow.collect(rows)), codes, name, exact=True)
        reduce = row_reducer(cluster, rows, max(_SCORES_IN_A_PART // nodes, 1))
        return ranking.auprc(reduce, codes, name, exact=False)


def conclude(cluster: Cluster, found: Assessment, outcomes: OutcomeRows) -> EvaluationTables:
    """The tables, with the chosen estimator's risks, the gates and example ids."""
    options, metrics = found.options, estimates.metrics_table(found)
    bounds, cautions = reliability.bounds_table(found), reliability.cautions(found, metrics)
    if options.estimator == "scan":
        with cluster.stage("Scanning"):
            metrics = scanned_risk.with_scans(cluster, count_cells(outcomes.frame), found, metrics)
    if options.estimator == "landing-strip":
        with cluster.stage("Jumping to the landing strip"):
            metrics, landings = scanned_risk.with_landing_strip(
                cluster, count_cells(outcomes.frame), found, metrics
            )
        bounds = bounds.join(landings)
        cautions += [
            f"The landing strip failed for {name!r}: a jump for a rare prediction ran past the "
            "last row, so its risk is null. --estimator exact cannot fail."
            for name in bounds.classifier[bounds.landing_failed]
        ]
    for name, counts in outcomes.unmatched_ids.items():
        rows = [
            (name, *count, float("nan"), float("nan"), metrics.rows[0]) for count in counts.items()
        ]
        metrics = pd.concat(
            [metrics, pd.DataFrame(rows, columns=metrics.columns)], ignore_index=True
        )
        if any(counts.values()):
            cautions.append(
                "{name!r} has no prediction for {missing_ids:,} id(s), and predictions for "
                "{extra_ids:,} that the input lacks.".format(name=name, **counts)
            )

    comparisons, confusions = (
        estimates.comparisons_table(found),
        explanations.confusions_table(found),
    )
    with cluster.stage("Finding examples"):
        confusions["examples"] = pd.Series(
            example_ids(outcomes.frame, found, confusions), dtype=object
        )
    return EvaluationTables(
        metrics=metrics,
        comparisons=comparisons,
        gates=gates_table(options, found.names, metrics, comparisons),
        slices=estimates.slices_table(found),
        per_node=explanations.per_node_table(found),
        subtrees=explanations.subtrees_table(found, confusions),
        confusions=confusions,
        changes=explanations.changes_table(found),
        curve=estimates.curve_table(found),
        bounds=bounds,
        nodes=found.weighting.nodes.table().to_pandas(),
        cautions=cautions,
        facts={
            "classifiers": list(found.names),
            "champion": options.champion,
            "run_id": options.run_id,
            "estimator": options.estimator,
            "own_marginals": found.weighting.is_own,
            "constant_baseline": found.reader.constants[1].text[0],
            "single_path": found.label_counts.marginals.is_single_path,
            "rows": found.label_counts.rows,
            **distance_facts(found.reader.distance, found.taxonomy),
            **found.weighting.nodes.facts(),
        },
    )
