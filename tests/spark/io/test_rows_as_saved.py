"""One small corpus, saved as people save it."""

import csv
import gzip
import io
import json
import lzma

import pandas as pd
import pytest
from pyspark.sql import functions as F

import hierspark
from hierspark import InputError
from hierspark.io.csv_rows import read_part
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import TextPart
from hierspark.options.jobs import InputOptions
from hierspark.spark.io import text_files
from hierspark.spark.io.sources import read_sources
from hierspark.spark.runtime import arrow, text_numbers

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


@pytest.mark.parametrize("way", WAYS)
def test_every_field_arrives_as_typed(way):
    batches = read_part(TextPart.whole(WAYS[way], way), HEADER, ReadOptions(("id", "label")))
    rows = [[field.as_py() or "" for field in row] for row in zip(*next(batches), strict=True)]
    assert rows == (GERMAN if way == "excel.csv" else ROWS)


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
    assert nodes["count"].tolist() == [len(WAYS) * n_rows for n_rows in COUNTS]


def test_every_format_and_kind_of_label_gives_the_same_marginals(count, spark, tmp_path):
    paths = FRAME.assign(label=(FRAME.top + "/" + FRAME["sub"]).str.rstrip("/"))
    lines = paths.to_json(orient="records", lines=True, force_ascii=False)
    files = {
        "rows.jsonl.gz": gzip.compress(lines.encode()),
        "rows.jsonl.xz": lzma.compress(lines.encode()),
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


def read(spark, path, **flags):
    return read_sources(spark, [str(path)], InputOptions(input=str(path), **flags))


def rows_of(df):
    return sorted([field or "" for field in row.values()] for row in arrow.collect(df).to_pylist())


@pytest.fixture
def small_parts(spark, monkeypatch):
    """Make Spark cut every file of over 250 bytes into parts of 100."""
    monkeypatch.setattr(text_files, "MAX_WHOLE_BYTES", 250)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "100")
    yield
    spark.conf.unset("spark.sql.files.maxPartitionBytes")


@pytest.mark.portable
def test_large_files_are_cut_into_parts_and_read_alike(spark, tmp_path, small_parts):
    rows = [*ROWS * 2, ["6", "line\r\n" * 40, "01", "Men", "", "1"]]
    files = {
        "a 1%.csv": saved(rows, above=[["Sales"], []], encoding="utf-8-sig", quoting=csv.QUOTE_ALL),
        "b.csv": saved(rows, encoding="cp1252", delimiter=";"),
        "c.csv.gz": gzip.compress(saved(rows), compresslevel=0),
        "small.csv": saved(rows[:1], encoding="utf-16"),
    }
    for name, data in files.items():
        (tmp_path / f"day={name[0]}").mkdir()
        (tmp_path / f"day={name[0]}" / name).write_bytes(data)
    expected = [[*row, day] for day in "abc" for row in rows] + [[*rows[0], "s"]]
    assert rows_of(read(spark, tmp_path)) == sorted(expected)
    assert read(spark, tmp_path / "day=b").select(F.spark_partition_id()).distinct().count() > 1


def test_large_files_keep_their_line_numbers_and_encodings(spark, tmp_path, small_parts):
    (tmp_path / "wide.csv").write_bytes(saved(encoding="utf-16"))
    assert rows_of(read(spark, tmp_path / "wide.csv")) == ROWS
    (tmp_path / "train").write_text("1 1:0.5 9:2\n" * 30)
    ids = rows_of(read(spark, tmp_path / "train").select("id"))
    assert ids == sorted([f"train:{line}"] for line in range(1, 31))
    (tmp_path / "bad.csv").write_bytes(saved(ROWS * 3) + "6,éé".encode() + b"\xff,01,a,b,1\n")
    with pytest.raises(InputError, match=r"bad\.csv, line 20: the byte 0xff"):
        read(spark, tmp_path / "bad.csv")


@pytest.mark.portable
def test_what_spark_writes_by_default_reads_back(spark, tmp_path):
    texts = ['the "green", ripe one', '12" loaf', "C:\\a", "a\\,b\\", 'a\\"b', "a\nb", "", "é"]
    rows = [[str(i), text] for i, text in enumerate(texts)]
    spark.createDataFrame(rows, "id string, text string").coalesce(1).write.csv(f"{tmp_path}/out")
    df = read(spark, tmp_path / "out", no_header=True)
    assert (df.columns, rows_of(df)) == (["1", "2"], rows)


def test_a_file_without_a_header_is_told_the_flag(cli, count, tmp_path):
    (tmp_path / "rows.tsv").write_bytes(saved(ROWS[1:], header=ROWS[0], delimiter="\t"))
    said = cli("taxonomy", input=tmp_path / "rows.tsv", expect=2).err
    assert "--no-header" in said
    assert count(tmp_path / "rows.tsv", no_header=True, label_col=3)["count"].tolist() == COUNTS


def test_a_label_map_has_the_encoding_of_the_rows(count, tmp_path):
    FRAME.replace({"011": "Čepice"}).to_csv(tmp_path / "rows.csv", index=False, encoding="cp1250")
    (tmp_path / "map.csv").write_bytes("old,new\nČepice,011\n".encode("cp1250"))
    nodes = count(tmp_path / "rows.csv", label_map=tmp_path / "map.csv", encoding="cp1250")
    assert nodes["count"].tolist() == COUNTS


def test_a_json_array_in_xz_is_told_the_remedy(spark, tmp_path):
    array = FRAME.to_json(orient="records", indent=2)
    (tmp_path / "rows.json.xz").write_bytes(lzma.compress(array.encode()))
    with pytest.raises(InputError, match="Decompress it"):
        read(spark, tmp_path / "rows.json.xz")


def test_flags_about_text_are_used_or_refused(spark, tmp_path):
    (tmp_path / "rows.jsonl").write_bytes('{"label": "Łódź"}\n'.encode("cp1250"))
    assert rows_of(read(spark, tmp_path / "rows.jsonl", encoding="cp1250")) == [["Łódź"]]
    with pytest.raises(InputError, match="--quoting is for CSV"):
        read(spark, tmp_path / "rows.jsonl", quoting="none")
    FRAME.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(InputError, match="--encoding is for"):
        read(spark, tmp_path / "rows.parquet", encoding="utf-8")
    with pytest.raises(InputError, match="'utf-9' is unknown"):
        InputOptions(input="rows.csv", encoding="utf-9")


@pytest.mark.portable
def test_decimal_commas_are_converted_only_where_a_number_is_needed(spark, tmp_path):
    (tmp_path / "rows.csv").write_text("id;price;bad\na;3,17;1\nb;1.200;1,200.50\nc;1 200,5;2\n")
    df = read(spark, tmp_path / "rows.csv")
    feature = text_numbers.feature_values(df, df.schema["price"])
    selected = df.select("price", feature, text_numbers.weights(df, "price", "id"))
    assert list(map(tuple, selected.collect())) == [
        ("3,17", "3.17", 3.17),
        ("1.200", "1200", 1200),
        ("1 200,5", "1200.5", 1200.5),
    ]
    with pytest.raises(InputError, match=r"'1,200\.50' in the row whose 'id' is 'b'"):
        text_numbers.weights(df, "bad", "id")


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
