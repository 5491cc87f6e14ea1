"""`evaluate --sample`: taking back the labels of a sample, to estimate the table it came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError, format_values
from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.audit import difference_estimate
from hierspark.evaluation.gates import gates_table
from hierspark.evaluation.metrics import Outcomes
from hierspark.evaluation.reliability import DRIFT_CAUTION
from hierspark.evaluation.results import EvaluationTables
from hierspark.io.stored_output import StoredOutput
from hierspark.options.evaluation import EvaluateOptions
from hierspark.pipeline.sampling import SAMPLE
from hierspark.spark.io.locations import locate
from hierspark.spark.io.stored_tables import read_stored_table
from hierspark.spark.labels.counting import holds_sets
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.unlabelled.sampling import ADDED_COLUMNS
from hierspark.taxonomy.matching import loosen
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_KEY, _LABEL, _WEIGHT = "hierspark_id", "hierspark_label", "hierspark_weight"


@dataclass(frozen=True)
class Audit:
    """A sample, joined to the labels that came back.

    Attributes
    ----------
    rows : DataFrame
        The sampled rows that have a label, each weighing 1 / its inclusion probability.
    options : EvaluateOptions
        Those with which to evaluate `rows`.
    population : dict
        The number of `rows` that were sampled from, and their total expectations.
    n_sampled, n_labelled : int
    """

    rows: DataFrame
    options: EvaluateOptions
    population: dict[str, Any]
    n_sampled: int
    n_labelled: int

    @staticmethod
    def of(returned: DataFrame, options: EvaluateOptions) -> Audit:
        """Join the ids and labels of `returned` to the sample that `options` name."""
        spark = returned.sparkSession
        output = StoredOutput.open(locate(spark, options.sample), needs=SAMPLE)
        record = output.record
        if record["goal"] != "measure":
            raise InputError(
                f"--sample {options.sample} was chosen with --goal improve, so it does not stand "
                "for its table. Draw one with --goal measure, or drop --sample."
            )
        sample = read_stored_table(spark, output, SAMPLE)
        id_col = record["options"]["id_col"]
        sample = sample.withColumn(_KEY, columns.as_text(sample, id_col, "id_col"))
        sampled_ids = arrow.collect(sample.select(_KEY)).column(0).to_pylist()

        separator = options.label_separator or record["label_separator"]
        labels = _returned_labels(
            returned, replace(options, label_separator=separator), sampled_ids
        )
        table = pa.table({_KEY: list(labels), _LABEL: list(labels.values())})
        label = F.col(_LABEL)
        if separator or holds_sets(returned, options):
            label = F.split(label, MEMBER_SEPARATOR)
        weight = len(sampled_ids) / len(labels) / F.col("inclusion_probability")
        rows = sample.join(F.broadcast(arrow.to_frame(spark, table)), _KEY)
        rows = rows.withColumns({options.label_col: label, _WEIGHT: weight}).drop(_KEY, _LABEL)
        own: dict[str, Any] = {
            "id_col": id_col,
            "weight_col": _WEIGHT,
            "sample": None,
            "label_map": (),
        }
        own |= {
            "marginals": options.marginals or options.sample,
            "scores_col": options.scores_col or "",
        }
        options = replace(options, **own)
        return Audit(rows, options, record["population"], len(sampled_ids), len(labels))

    def estimated(self, tables: EvaluationTables, assessment: Assessment) -> EvaluationTables:
        """Sharpen the model's risk and accuracy by its expectations, and report missing labels."""
        metrics = tables.metrics.copy()
        if "prediction" in assessment.names:
            for name, estimate in self._difference_estimates(assessment).items():
                is_row = (metrics.classifier == "prediction") & (metrics.metric == name)
                ceiling = 1 if name == "accuracy" else np.inf
                metrics.loc[is_row, ["value", "low", "high"]] = np.clip(estimate, 0, ceiling)
        # These compare plain label counts with the marginals, and a sample favours some labels.
        metrics.loc[metrics.metric.isin(["label_drift", "unseen_label_rate"]), "value"] = np.nan
        cautions = [text for text in tables.cautions if not text.startswith(DRIFT_CAUTION)]
        if n_missing := self.n_sampled - assessment.n_rows:
            cautions.insert(
                0,
                f"{n_missing:,} of the sample's {self.n_sampled:,} rows came back without a usable "
                "label. The others stand in for them, which flatters the model if they were the "
                "hard ones.",
            )
        counts = {
            "sampled": self.n_sampled,
            "unlabelled": self.n_sampled - self.n_labelled,
            "population": int(self.population["rows"]),
        }
        facts = tables.facts | {"rows": tables.facts["rows"] | counts}
        gates = gates_table(self.options, assessment.names, metrics, tables.comparisons)
        return replace(tables, metrics=metrics, gates=gates, cautions=cautions, facts=facts)

    def _difference_estimates(self, assessment: Assessment) -> dict[str, tuple[float, ...]]:
        df, reader, separator = self.rows, assessment.reader, self.options.label_separator
        label = columns.raw_labels(df, self.options.label_col, "label_col", separator)
        prediction = columns.raw_labels(df, "prediction", "prediction_col", separator)
        selected = df.select(
            label.alias("label"), prediction.alias("prediction"), *ADDED_COLUMNS[1:]
        )
        rows = reader.drop_invalid_labels(arrow.collect(selected))
        sets = reader.read_labels(rows["label"]), reader.read_predictions(rows["prediction"])
        truth, predicted = (labels.closed[labels.code] for labels in sets)
        outcomes = Outcomes(
            truth, predicted, np.zeros(len(rows), bool), reader.weights, reader.counted
        )

        inclusion, loss, spread, accuracy = (rows[name].to_numpy() for name in ADDED_COLUMNS[1:])
        inclusion, n_rows = inclusion * len(rows) / self.n_sampled, self.population["rows"]
        residuals = {
            "calibrated_risk": ("expected_loss", outcomes.loss - loss, spread),
            "accuracy": (
                "expected_accuracy",
                outcomes.is_exact - accuracy,
                np.sqrt(accuracy * (1 - accuracy)),
            ),
        }
        return {
            name: difference_estimate(self.population[total], n_rows, residual, spreads, inclusion)
            for name, (total, residual, spreads) in residuals.items()
        }


def _returned_labels(
    returned: DataFrame, options: EvaluateOptions, sampled_ids: list[str]
) -> dict[str, str]:
    """Collect the raw label of each sampled id that has one."""
    id_col = options.id_col if columns.lookup(returned, options.id_col) else "id"
    label = columns.raw_labels(returned, options.label_col, "label_col", options.label_separator)
    selected = arrow.select(returned, [columns.as_text(returned, id_col, "id_col"), label])
    is_filled = F.trim(F.translate("_1", MEMBER_SEPARATOR, " ")) != ""
    rows = arrow.collect(selected.where(is_filled).limit(len(sampled_ids) + 1))

    # A spreadsheet may have turned an id into a number. That counts where it fits one id only.
    known: dict[str, str | None] = {}
    for row_id in sampled_ids:
        known[loosen(row_id)] = None if loosen(row_id) in known else row_id
    exact, strays = set(sampled_ids), []
    labels: dict[str, str] = {}
    for typed, text in zip(*(column.to_pylist() for column in rows.columns), strict=True):
        matched = typed if typed in exact else known.get(loosen(typed or ""))
        if matched is None:
            strays.append(typed)
        elif matched in labels:
            raise InputError(f"--input labels the id {typed!r} twice. Keep one row for it.")
        else:
            labels[matched] = text
    if strays:
        raise InputError(
            f"--input has labels for ids that are not in the sample: {format_values(strays)}. Give "
            f"the workbook of {options.sample}, with its column id as it was."
        )
    if not labels:
        raise InputError(f"No row of --input has a {options.label_col}. Fill in that column.")
    return labels
