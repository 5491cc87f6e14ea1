"""One small corpus, saved as people save it."""

import csv
import gzip
import io
import json

import pandas as pd
import pytest

import hierspark
from hierspark import InputError
from hierspark.io.csv_rows import Expected, Layout, read_csv
from hierspark.options.steps import RowOptions
from hierspark.spark.io import text_files
from hierspark.spark.io.sources import read_sources

TAXONOMY = (
    b"01 - Men\n011 - Men > Shoes\n02 - Women\n021 - Women > Shoes\n022 - Women > Caf\xc3\xa9\n"
)
ROWS = [
    ["1", 'a "b";\nc, d', "011", "Men", "Shoes", "0.5"],
    ["2", "€ 5", "021", "Women", "Shoes", "1234.5"],
    ["3", "", "022", "Women", "Café", "2"],
    ["4", "NA", "02", "Women", "", "1"],
    ["5", "e", "021", "Women", "Shoes", "1"],
]
HEADER = ["id", "text", "label", "top", "sub", "weight"]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
COUNTS = [5, 1, 1, 4, 2, 1]


def saved(rows=ROWS, header=HEADER, above=(), encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([*above, header, *rows])
    return text.getvalue().encode(encoding)


GERMAN = [[*row[:-1], row[-1].replace(".", ",").replace("1234", "1.234")] for row in ROWS]
WAYS = {
    "plain.csv": saved(lineterminator="\n"),
    "bom.csv": saved(encoding="utf-8-sig"),
    "unicode.txt": saved(encoding="utf-16", delimiter="\t"),
    "excel.csv": saved(GERMAN, encoding="cp1252", delimiter=";"),
    "titled.csv": saved(
        [ROWS[0], [], [""] * 6, *ROWS[1:]], above=[["Sales, 2026"], ["by", "us"], []]
    ),
    "shouted.tsv.gz": gzip.compress(
        saved(header=[f" {name.upper()} " for name in HEADER], delimiter="\t")
    ),
}


def parsed(data, label_cols=()):
    batches = read_csv(data, "rows", HEADER, Expected(("id", "label"), label_cols))
    return [
        [cell.as_py() or "" for cell in row]
        for batch in batches
        for row in zip(*batch, strict=True)
    ]


@pytest.mark.parametrize("way", WAYS)
def test_every_cell_arrives(way):
    assert parsed(WAYS[way]) == ROWS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"6,a,b,011,x,y,1\n", "line 8, has 7 cells"),
        (b"6,a\n", "has 2 cells"),
        (b'6,"a\n', "quotes"),
    ],
)
def test_a_broken_row_is_refused(line, cause):
    with pytest.raises(InputError, match=cause):
        parsed(saved() + line)


def test_one_column_with_commas_in_it_is_not_split():
    assert Layout.of('text\n"a; b"\nc; d\n', "f", Expected(("text",))).header == ("text",)


@pytest.fixture
def count(cli, tmp_path):
    (tmp_path / "taxonomy.txt").write_bytes(TAXONOMY)

    def run(source, **flags):
        flags = {"taxonomy": tmp_path / "taxonomy.txt"} | flags
        given = {name: value for name, value in flags.items() if value}
        cli("marginals", **given, input=source, output=tmp_path / "out", overwrite=True)
        return pd.read_parquet(tmp_path / "out/nodes")

    return run


@pytest.mark.portable
def test_a_folder_of_files_saved_in_every_way(count, tmp_path):
    for at, (name, data) in enumerate(WAYS.items()):
        (tmp_path / f"rows/day={at}").mkdir(parents=True)
        (tmp_path / f"rows/day={at}" / name).write_bytes(data)
    nodes = count(tmp_path / "rows", where="day < 9")
    assert nodes["count"].tolist() == [len(WAYS) * each for each in COUNTS]


def test_every_format_and_kind_of_label_gives_the_same_marginals(
    count, spark, tmp_path, monkeypatch
):
    paths = FRAME.assign(label=(FRAME.top + "/" + FRAME["sub"]).str.rstrip("/"))
    lines = paths.to_json(orient="records", lines=True, force_ascii=False)
    files = {
        "rows.jsonl.gz": gzip.compress(lines.encode()),
        "windows.json": lines.encode("utf-16"),
        "array.json": paths.to_json(orient="records", indent=2).encode(),
        "train": "".join(f"{int(label)} 1:0.5 9:2\n" for label in FRAME.label).encode(),
        "part-0": FRAME.assign(label=FRAME.label.astype(float)).to_parquet(),
    }
    for name, data in (files | WAYS).items():
        (tmp_path / name).write_bytes(data)
    spark.createDataFrame(FRAME).createOrReplaceTempView("saved_rows")
    expected = count("table:saved_rows")
    assert expected["count"].tolist() == COUNTS
    for source in (*files, "ex*.csv"):
        assert count(tmp_path / source).equals(expected), source
    assert count(tmp_path / "excel.csv", level_cols="top,sub").equals(expected)

    columns = ["name", "count", "edge_weight"]
    for flags in (
        {"source": tmp_path / "array.json"},
        {"source": "table:saved_rows", "level_cols": "top,sub"},
    ):
        implied = count(**flags, taxonomy=None)[columns].values.tolist()
        assert sorted(implied) == sorted(expected[columns].values.tolist())

    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 10)
    for source in ("bom.csv", "train"):
        assert count(tmp_path / source).equals(expected), source
    with pytest.raises(InputError, match="no title"):
        read_sources(spark, [str(tmp_path / "titled.csv")], RowOptions())


def test_read_is_used_plus_rejected(count, tmp_path):
    (tmp_path / "rows.csv").write_bytes(saved() + b"6,a,b,011,x,y,1\n7,a,999,x,y,1\n")
    assert count(tmp_path / "rows.csv", on_invalid="skip")["count"].tolist() == COUNTS
    assert json.loads((tmp_path / "out/run.json").read_text())["rows"] == {
        "read": 7,
        "used": 5,
        "rejected": 2,
    }
    reasons = pd.read_parquet(tmp_path / "out/rejected").set_index("id").reason
    assert "line 8, has 7 cells" in reasons["6"]


@pytest.mark.portable
def test_lshtc_files_train_and_predict_at_another_width(cli, tmp_path):
    (tmp_path / "hierarchy.txt").write_text("0 1\n0 2\n1 3\n1 4\n")
    (tmp_path / "train.csv").write_text("Data\n" + "3, 2 1:1 5:2\n4 2:1\n" * 10)
    (tmp_path / "test.txt").write_text("0 2:1 900:1\n\n0 1:1 5:1 # both\n")
    flags = {"features_col": "features", "c": 1, "temperature": 0.25, "output": tmp_path / "m"}
    cli("train", taxonomy=tmp_path / "hierarchy.txt", input=tmp_path / "train.csv", **flags)
    cli("predict", model=tmp_path / "m", input=tmp_path / "test.txt", output=tmp_path / "p")
    predicted = pd.read_parquet(tmp_path / "p/predictions").set_index("id").prediction.map(set)
    assert predicted.to_dict() == {"test.txt:1": {"4"}, "test.txt:3": {"2", "3"}}


@pytest.mark.portable
def test_old_predictions_are_scored_against_todays_taxonomy_from_a_table(spark, tmp_path):
    edges = [(1, None, "Men"), (11, 1, "Shoes"), (12, 1, "Hats"), (2, None, "Women")]
    spark.createDataFrame(edges, "id int, parent int, name string").createOrReplaceTempView("today")
    taxonomy = hierspark.Taxonomy.read("table:today")
    (tmp_path / "all.csv").write_text("old,new\n007,11\n8,Hats\n9,\n")
    (tmp_path / "swap.csv").write_text("11,12\n12,11\n")
    rows = spark.createDataFrame(
        [("007", 7, ["12"]), ("12", 8, ["11"]), ("2", 9, ["2"]), ("2", 2, ["1"])],
        "label string, `old.one` int, sets array<string>",
    )
    result = hierspark.evaluate(
        rows,
        taxonomy,
        prediction_col=["old.one", "sets"],
        label_map=[tmp_path / "all.csv", f"sets={tmp_path / 'swap.csv'}"],
    )
    value = result.metrics.set_index(["classifier", "metric"]).value
    assert (value["old.one", "accuracy"], value["old.one", "invalid_rate"]) == (0.75, 0.25)
    assert value["sets", "accuracy"] == 0.75
    with pytest.raises(InputError, match="neither the labels nor a classifier"):
        hierspark.label_marginals(rows, taxonomy, label_map=f"typo={tmp_path / 'all.csv'}")


def test_an_audit_of_the_labels_own_taxonomy(cli, tmp_path):
    (tmp_path / "rows.csv").write_bytes(saved())
    said = cli("taxonomy", input=tmp_path / "rows.csv", level_cols="top,sub").out
    assert "└─ Women  (4 rows)" in said
    assert "Nodes with under 5 rows: 5" in said
