"""Evaluating the classifiers of a DataFrame, in two steps.

`measure` aggregates the rows, which is enough for the value of any metric. `conclude` then builds
every table of the result, and reads the rows again for examples and for scanning estimators.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from hierspark.compute.reduction import in_one_piece
from hierspark.evaluation import estimates, explanations, reliability
from hierspark.evaluation.assess import Assessment, assess
from hierspark.evaluation.average_precision import average_precision
from hierspark.evaluation.distances import describe_distance, read_distances, require_distances
from hierspark.evaluation.gates import check_names, gates_table
from hierspark.evaluation.metrics import MAX_RANKS, metric_names
from hierspark.evaluation.probabilities import (
    ProbabilitySums,
    probability_metric_names,
    sum_probabilities,
)
from hierspark.evaluation.results import EvaluationTables
from hierspark.labels.counts import LabelCounts
from hierspark.labels.marginals import require_single_path
from hierspark.loss.penalties_file import read_penalties
from hierspark.options.evaluation import EvaluateOptions
from hierspark.spark.evaluation import scanned_risk
from hierspark.spark.evaluation.examples import find_examples
from hierspark.spark.evaluation.outcomes import (
    ID_METRICS,
    OutcomeRows,
    classifier_names,
    count_groups,
    select_outcomes,
)
from hierspark.spark.io.locations import locate
from hierspark.spark.labels.marginals import read_reference
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.reduction import reducer, row_reducer
from hierspark.taxonomy import Taxonomy

_MAX_SCORES_ON_DRIVER = 5_000_000
_SCORES_IN_A_PART = 2**21
_COLUMNS_IN_A_RANKING = 4  # a ranking takes about as much memory as this many predictions
_SCORES_REMEDY = "predict writes them with --scores. To do without them, set --scores-col to ''."


def measure(
    cluster: Cluster,
    df: DataFrame,
    taxonomy: Taxonomy,
    options: EvaluateOptions,
    texts: DataFrame | None = None,
) -> tuple[Assessment, OutcomeRows]:
    """Measure every classifier, in one aggregation of the rows and passes over any scores.

    Parameters
    ----------
    cluster : Cluster
    df : DataFrame
        The true labels, and the predictions of the classifiers that are not in other tables.
    taxonomy : Taxonomy
    options : EvaluateOptions
    texts : DataFrame, optional
        The result of `texts_by_id`, if `df` lacks the columns of `--text-col`.

    Returns
    -------
    assessment : Assessment
    outcomes : OutcomeRows
        The rows that were measured, for `conclude`.
    """
    penalties = read_penalties(options, taxonomy)
    names = classifier_names(df, options)
    depth = taxonomy.depth.max()
    ratios = metric_names(depth, options.has_penalties, MAX_RANKS * options.ranked)
    metrics = [*ratios, *estimates.OTHER_METRICS, *probability_metric_names(depth)]
    check_names(options, names, [*metrics, *ID_METRICS])
    if any(gate.metric == "structured_distance" for gate in options.gates):
        require_distances(taxonomy, options)
    distances = None
    if options.node_distances:
        distances = read_distances(locate(cluster.spark, options.node_distances), taxonomy)
    reference = read_reference(cluster.spark, taxonomy, options)

    with cluster.stage("Scoring predictions"):
        outcomes = select_outcomes(df, names, taxonomy, options, texts)
        width = len(names) * (_COLUMNS_IN_A_RANKING if options.ranked else 1)
        reduce = reducer(cluster, count_groups(outcomes.df), width, int(taxonomy.depth.max()))
        assessment = assess(reduce, names, taxonomy, reference, options, distances, penalties)
    label_counts = assessment.label_counts
    if options.estimator in ("scan", "landing-strip"):
        require_single_path(
            label_counts.marginals, f"--estimator {options.estimator}", "--estimator exact"
        )
    auprc, probabilities = {}, {}
    for name, scores in outcomes.scores.items():
        auprc[name], probabilities[name] = _measure_scores(cluster, scores, label_counts, name)
    return replace(assessment, auprc=auprc, probabilities=probabilities), outcomes


def conclude(cluster: Cluster, assessment: Assessment, outcomes: OutcomeRows) -> EvaluationTables:
    """Build the tables of an evaluation from the two results of `measure`.

    The risks in `metrics`, and so the gates on them, come from the chosen `--estimator`. The
    business risk is never scanned: it stays in closed form.
    """
    options, penalties = assessment.options, assessment.penalties
    metrics = estimates.metrics_table(assessment)
    bounds = reliability.bounds_table(assessment)
    penalised_nodes = explanations.penalised_nodes_table(assessment)
    cautions = reliability.list_cautions(assessment, metrics)
    if penalised_nodes is not None:
        cautions += reliability.list_rare_costly_mistakes(assessment, penalised_nodes)

    if options.estimator == "scan":
        with cluster.stage("Scanning"):
            metrics = scanned_risk.estimate_by_scans(cluster, outcomes.df, assessment, metrics)
    if options.estimator == "landing-strip":
        with cluster.stage("Jumping to the landing strip"):
            metrics, landings = scanned_risk.estimate_by_landing_strip(
                cluster, outcomes.df, assessment, metrics
            )
        bounds = bounds.join(landings)
        cautions += [
            f"The landing strip failed for {name!r}: a jump for a rare prediction ran past the "
            "last row, so its risk is null. --estimator exact cannot fail."
            for name in bounds.classifier[bounds.landing_failed]
        ]

    for name, counts in outcomes.unmatched_ids.items():
        rows = [(name, key, n, np.nan, np.nan, assessment.n_rows) for key, n in counts.items()]
        id_metrics = pd.DataFrame(rows, columns=metrics.columns)
        metrics = pd.concat([metrics, id_metrics], ignore_index=True)
        if any(counts.values()):
            cautions.append(
                f"{name!r} has no prediction for {counts['missing_ids']:,} id(s), and predictions "
                f"for {counts['extra_ids']:,} that the input lacks."
            )

    comparisons = estimates.comparisons_table(assessment)
    confusions = explanations.confusions_table(assessment)
    with cluster.stage("Finding examples"):
        confusions = confusions.join(
            find_examples(outcomes.df, outcomes.texts, assessment, confusions)
        )
    return EvaluationTables(
        metrics=metrics,
        comparisons=comparisons,
        gates=gates_table(options, assessment.names, metrics, comparisons),
        slices=estimates.slices_table(assessment),
        per_node=explanations.per_node_table(assessment),
        subtrees=explanations.subtrees_table(assessment, confusions),
        confusions=confusions,
        changes=explanations.changes_table(assessment),
        curve=estimates.curve_table(assessment),
        bounds=bounds,
        nodes=assessment.weighting.nodes.table().to_pandas(),
        cautions=cautions,
        facts={
            "classifiers": list(assessment.names),
            "champion": options.champion,
            "run_id": options.run_id,
            "estimator": options.estimator,
            "own_marginals": assessment.weighting.is_own,
            "constant_baseline": assessment.reader.baselines[1].text[0],
            "single_path": assessment.label_counts.marginals.is_single_path,
            "rows": assessment.label_counts.rows,
            **describe_distance(assessment.reader.distance, assessment.taxonomy),
            **assessment.weighting.nodes.facts(),
            **({"penalties_fingerprint": penalties.fingerprint} if penalties else {}),
        },
        penalised_nodes=penalised_nodes,
        unknown_predictions=explanations.unknown_predictions_table(assessment),
    )


def _measure_scores(
    cluster: Cluster, df: DataFrame, label_counts: LabelCounts, name: str
) -> tuple[float, ProbabilitySums]:
    """Compute one classifier's auprc, and the sums behind its log loss and calibration error.

    The auprc is exact if the scores fit on the driver, and otherwise comes from quantiles.
    """
    codes = label_counts.codes
    n_nodes = len(codes.taxonomy)
    is_small = label_counts.rows["read"] * (n_nodes - 1) <= _MAX_SCORES_ON_DRIVER
    with cluster.stage("Ranking scores"):
        if is_small:
            reduce = in_one_piece(arrow.collect(df))
        else:
            reduce = row_reducer(cluster, df, max(_SCORES_IN_A_PART // n_nodes, 1))
        auprc = average_precision(reduce, codes, name, exact=is_small, remedy=_SCORES_REMEDY)
        return auprc, sum_probabilities(reduce, label_counts, name, _SCORES_REMEDY)
