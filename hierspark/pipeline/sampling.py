"""The job `sample`: choosing rows for people to label, and writing their workbook."""

from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.model.classifier import Model
from hierspark.options.unlabelled import SampleOptions
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.report.root_names import shown_path
from hierspark.report.workbook import labelling_workbook
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.unlabelled.reference import calibrated_predictor
from hierspark.spark.unlabelled.sampling import ALTERNATIVES, Sample, draw_sample
from hierspark.storage.nodes import NODES
from hierspark.taxonomy import Taxonomy

SAMPLE = "sample"  # the table's folder in the output
WORKBOOK = "to_label.xlsx"
SET_SEPARATOR = ";"
_MAX_CATEGORIES_LISTED = 50_000
_MAX_SHOWN_CHARACTERS = 2_000


def sample_step(
    options: SampleOptions,
    rows: DataFrame,
    labelled: DataFrame | None,
    source: Model | Taxonomy,
    out: Output,
) -> Outcome:
    """Write `sample/`, the workbook, and the counts that weigh the loss as `nodes/`."""
    predictor, nodes = calibrated_predictor(out.cluster, rows, labelled, source, options)
    own_columns = source.columns if isinstance(source, Model) else ()
    names = dict.fromkeys([*(options.feature_names or own_columns), *options.keep_col])
    shown = [name for name in names if _can_show(rows, name)]
    sample = draw_sample(out.cluster, predictor, options)
    n_chosen, n_rows = len(sample.chosen), int(sample.population["rows"])
    out.write_all(SAMPLE, sample.df, n_chosen)
    out.write(NODES, nodes.table())

    taxonomy = nodes.given.taxonomy
    separator = options.label_separator or SET_SEPARATOR
    separator_if_sets = separator if predictor.batch_predictor.as_sets else None
    table = _cells(sample, out.read(SAMPLE), shown, options, taxonomy, f"{separator} ")
    listed = range(taxonomy.root_added, min(len(taxonomy), _MAX_CATEGORIES_LISTED))
    categories = [(taxonomy.ids[node], taxonomy.path(node)) for node in listed]
    (out.folder / WORKBOOK).write(
        labelling_workbook(table, options.label_col, categories, separator_if_sets)
    )
    out.finish(
        rows={"read": n_rows, "used": n_rows, "rejected": 0, "sampled": n_chosen},
        goal=options.goal,
        population=sample.population,
        label_separator=separator_if_sets,
        **nodes.facts(),
    )
    use = "evaluate --sample" if options.goal == "measure" else "train, beside the earlier rows"
    return Outcome(
        f"Chose {n_chosen:,} of {n_rows:,} rows. Have the last column of {WORKBOOK} filled in, "
        f"and give a copy of it to {use}."
    )


def _can_show(rows: DataFrame, name: str) -> bool:
    """Return whether a column holds values that a person can read, and not vectors."""
    type_name = columns.require(rows, name, "keep_col").dataType.simpleString()
    return not type_name.startswith(("vector", "array<float", "array<double", "binary"))


def _cells(
    sample: Sample,
    rows: DataFrame,
    shown: list[str],
    options: SampleOptions,
    taxonomy: Taxonomy,
    joiner: str,
) -> dict[str, list[Any]]:
    """Build the workbook's columns, in the order of the sample."""
    id_col = options.id_col
    texts = (columns.column_of(columns.require(rows, name, "keep_col")) for name in shown)
    cut = [F.substring(text.cast("string"), 1, _MAX_SHOWN_CHARACTERS) for text in texts]
    collected = arrow.collect(arrow.select(rows, [columns.as_text(rows, id_col, "id_col"), *cut]))
    position = {row_id: at for at, row_id in enumerate(collected.column(0).to_pylist())}
    ids = sample.chosen["id"].to_pylist()
    collected = collected.take([position[row_id] for row_id in ids])

    table = {id_col: ids}
    for name, column in zip(shown, collected.columns[1:], strict=True):
        is_taken = name.lower() in (id_col.lower(), options.label_col.lower(), "predicted")
        table[f"{name} (input)" if is_taken else name] = column.to_pylist()
    table["predicted"] = [
        joiner.join(shown_path(taxonomy, node) for node in np.atleast_1d(nodes).tolist())
        for nodes in sample.chosen["prediction"].to_pylist()
    ]
    alternatives = sample.chosen["alternatives"].to_pylist()
    for rank in range(ALTERNATIVES):
        table[f"alternative {rank + 1}"] = [
            taxonomy.path(nodes[rank]) if rank < len(nodes) else None for nodes in alternatives
        ]
    return table
