"""Which tables ``--output-tables`` replaces."""

import pytest
from pyspark.sql import functions as F

from hierspark import InputError
from hierspark.pipeline.catalog import Catalog

pytestmark = pytest.mark.portable


def test_a_table_is_recognised_by_either_mark(spark):
    catalog = Catalog(spark, "marked", True, [])
    catalog.save("new", spark.range(2).select(F.col("id").alias("a.b", metadata={"comment": "x"})))
    comment = spark.table("marked_new").schema[0].metadata["comment"]
    assert comment.startswith("x ")
    for name, metadata in {
        "as_iceberg_keeps_it": {"comment": comment},
        "of_version_0_2": {"written_by_hierspark": True},
        "theirs": {"comment": "x"},
    }.items():
        spark.range(1).withMetadata("id", metadata).write.saveAsTable(f"marked_{name}")
    for name in ("new", "as_iceberg_keeps_it", "of_version_0_2"):
        catalog.check(name)
    with pytest.raises(InputError, match="not written by hierspark"):
        catalog.check("theirs")


def test_only_names_that_delta_refuses_turn_column_mapping_on(spark):
    catalog = Catalog(spark, "mapped", True, [])
    for name, column, is_mapped in (
        ("plain", "1 AS product_id", False),
        ("spaced", "1 AS `Product ID`", True),
        ("nested", "array(named_struct('a=b', 1)) AS parts", True),
    ):
        rows = spark.range(1).selectExpr("id", column)
        catalog.save(name, rows)
        assert spark.table(f"mapped_{name}").columns == rows.columns
        statement = spark.sql(f"SHOW CREATE TABLE mapped_{name}").first()[0]
        assert ("delta.columnMapping.mode" in statement) == is_mapped


def test_a_table_read_through_a_view_or_by_its_path_is_spared(spark):
    for name in ("rows", "rows2"):
        Catalog(spark, "spared", True, []).save(name, spark.range(2))
    spark.sql("CREATE VIEW spared_inner AS SELECT * FROM spared_rows")
    spark.table("spared_inner").where("id > 0").createOrReplaceTempView("spared_outer")
    files = spark.table("spared_rows").inputFiles()
    folder = files[0].rpartition("/")[0]
    for inputs, uris in (
        (["no_such_history", "spared_outer"], []),
        ([], files),
        ([], [folder.removeprefix("file://")]),
        ([], [folder.replace("spared_rows", "spared_r*s") + "/*.parquet"]),
        ([], [folder.replace("spared_rows", "{spared,other}_rows")]),
    ):
        catalog = Catalog(spark, "spared", True, inputs, uris)
        with pytest.raises(InputError, match="also an input"):
            catalog.check("rows")
        catalog.check("rows2")
