"""The jobs and the Python functions, on a SKOS taxonomy whose labels come in every form."""

import gzip

import pandas as pd
import pytest
from support.rdf import EX, FOOD, PREFIXES, meaning, turtle

import hierspark
from hierspark.ml import HierarchicalEvaluator
from hierspark.spark.labels.marginals import read_nodes

pytestmark = pytest.mark.portable

STATEMENTS = f"""{FOOD}
:quince owl:deprecated true ; dct:isReplacedBy :pear .
:gone a skos:Concept ; owl:deprecated true .
other:fruit skos:broader :food ; skos:prefLabel "Dried fruit"@en .
"""
FORMS = {
    "pear": [EX + "pear", f"<{EX}pear>", "01.10", EX + "quince"],
    "bread": [EX + "bread", f"<{EX}bread>", "007", "bread"],
}
ROWS = pd.DataFrame(
    [
        (f"a fresh {node} {n}", labels[n % 4], labels[n % 3])
        for node, labels in FORMS.items()
        for n in range(12)
    ],
    columns=["text", "label", "guess"],
).assign(id=range(24))


def test_a_stored_model_knows_the_short_forms(cli, tmp_path):
    taxonomy, rows, model = tmp_path / "food.ttl.gz", tmp_path / "rows.csv", tmp_path / "model"
    taxonomy.write_bytes(gzip.compress((PREFIXES + STATEMENTS).encode()))
    ROWS.to_csv(rows, index=False)
    cli(
        "train",
        input=rows,
        taxonomy=taxonomy,
        taxonomy_language="de",
        text_col="text",
        output=model,
    )
    nodes = pd.read_parquet(model / "nodes").set_index("node")
    assert nodes.loc[EX + "pear", ["name", "direct_count"]].tolist() == ["Birne", 12]
    assert hierspark.load_model(model).predict(["a pear"]).prediction.tolist() == [EX + "pear"]

    cli("evaluate", input=rows, marginals=model, prediction_col="guess", output=tmp_path / "scores")
    metrics = pd.read_parquet(tmp_path / "scores/metrics")
    assert metrics.query("metric == 'accuracy'").value.iloc[0] == 1

    ROWS.assign(label=["fruit", "gone"] * 12).to_csv(rows, index=False)
    refusal = cli("cost-matrix", input=rows, marginals=model, output=tmp_path / "c", expect=2).err
    assert f"ambiguous between 'http://example.com/other#fruit', '{EX}fruit'\n" in refusal
    assert "'gone' in 12 row(s): obsolete, with no replacement\n" in refusal


def test_the_python_functions_take_and_keep_the_short_forms(spark, tmp_path):
    taxonomy, df = turtle(STATEMENTS), spark.createDataFrame(ROWS)
    costs = hierspark.cost_matrix(df, taxonomy).toPandas().sort_values("id").costs
    for row, node in zip(costs, ["pear"] * 12 + ["bread"] * 12, strict=True):
        assert row[taxonomy.index(node)] == 0 < row[taxonomy.index("food")]
    HierarchicalEvaluator(taxonomy=taxonomy).save(str(tmp_path / "stage"))
    for copy in (
        read_nodes(spark, hierspark.label_marginals(df, taxonomy)).given.taxonomy,
        HierarchicalEvaluator.load(str(tmp_path / "stage")).getTaxonomy(),
    ):
        assert (copy.aliases, copy.unusable_ids) == (taxonomy.aliases, taxonomy.unusable_ids)
        assert meaning(copy, "01.10") == "pear"
