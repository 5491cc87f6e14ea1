"""Files of rows of the kinds that publishers ship and that bug reports show."""

import pandas as pd
import pytest
from support.workbooks import workbook

import hierspark
from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.options.jobs import InputOptions
from hierspark.pipeline.inputs import read_rows, with_taxonomy
from hierspark.spark.io.fasttext import is_fasttext
from hierspark.spark.labels.counting import label_of
from hierspark.spark.runtime import arrow
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

CODES = Taxonomy.from_edges([("10.1", "10"), ("10.11", "10.1"), ("10.2", "10"), ("10.20", "10.2")])


@pytest.fixture
def prepare(spark, tmp_path):
    """Save files, and return their rows, their taxonomy and the options, as a job has them."""

    def run(files, taxonomy=None, **flags):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        sources = dict.fromkeys(str(tmp_path / name.partition("/")[0]) for name in files)
        options = InputOptions(input=list(sources), **flags)
        rows = read_rows(spark, options.input, options)
        inputs = with_taxonomy([rows], taxonomy, options)
        return inputs.tables[0], inputs.taxonomy, options

    return run


def records(df):
    return [tuple(row.values()) for row in arrow.collect(df).to_pylist()]


def sets(df, options):
    return [raw.split(MEMBER_SEPARATOR) for (raw,) in records(df.select(label_of(df, options)))]


@pytest.mark.portable
def test_fasttext_lines(prepare):
    text = "__label__a sweet, green\r\n\r\nrye x__label__y __label__b\t__label__é\r\nno label\r\n"
    rows, *_ = prepare({"sets.txt": text.encode("utf-8-sig")}, CODES)
    assert rows.columns == ["id", "label", "text"]
    assert records(rows) == [
        ("sets.txt:1", ["a"], "sweet, green"),
        ("sets.txt:3", ["b", "é"], "rye x__label__y"),
        ("sets.txt:4", None, "no label"),
    ]
    rows, *_ = prepare({"one": "__label__a ratio 1:2\n__label__b\n"}, CODES)
    assert records(rows) == [("one:1", "a", "ratio 1:2"), ("one:2", "b", "")]


def test_a_table_of_fasttext_labels_is_a_table():
    assert not is_fasttext("label\ttext\n__label__a\tpear\n__label__b\tplum\n")


@pytest.mark.portable
def test_a_folder_of_workbooks(prepare):
    files = {
        "back/by=ann/a 1.xlsx": workbook(
            Sheet=[["March"], ["id", "a.b", "label"], [1, "x", 10.11]]
        ),
        "back/by=ann/~$a 1.xlsx": b"\x03Ann",
        "back/by=bob/b.xlsx": workbook(Sheet=[["Label", "ID", "a.b"], ["10.1", "02"]]),
    }
    rows, *_ = prepare(files, CODES)
    assert rows.columns == ["id", "a.b", "label", "by"]
    assert records(rows) == [("1", "x", "10.11", "ann"), ("02", None, "10.1", "bob")]


def test_flags_and_workbooks_that_cannot_be_used_are_refused(prepare):
    with pytest.raises(InputError, match="--sheet is for workbooks"):
        prepare({"rows.csv": "label\n10\n"}, CODES, sheet="Rows")
    with pytest.raises(InputError, match=r"Save it as \.xlsx"):
        prepare({"rows.xls": b"\xd0\xcf\x11\xe0" + bytes(60)}, CODES)


@pytest.mark.parametrize(
    "files",
    [
        {"rows.jsonl": '{"label": 10.20}\n{"label": 10.11}\n'},
        {"rows.xlsx": workbook(Sheet=[["label"], [10.20], ["10.11"]])},
        {
            "text.csv": "label\n10.11\n",
            "rows.parquet": pd.DataFrame({"label": [10.2]}).to_parquet(),
        },
    ],
    ids=["json", "workbook", "with text"],
)
def test_a_number_that_fits_two_ids_is_refused(prepare, files):
    with pytest.raises(InputError, match=r"10\.2 fits the ids '10\.2', '10\.20'"):
        prepare(files, CODES)


def test_mistaken_predictions_are_refused(spark):
    df = spark.sql("select '10.20' label, array(10.2d) number, array(0, 1, 0) vector")
    with pytest.raises(InputError, match="'number' holds labels as numbers"):
        hierspark.evaluate(df, CODES, prediction_col="number")
    with pytest.raises(InputError, match="indicator vectors"):
        hierspark.evaluate(df, CODES, prediction_col="vector")


def test_levels_that_say_na(prepare):
    files = {"ranks.csv": "order,family,genus\nO,F,G\nO,NA,NA\n"}
    with pytest.warns(HiersparkWarning, match="'NA' became nodes.*--taxonomy-null='NA'"):
        _, taxonomy, _ = prepare(files, level_cols="order,family,genus")
    assert "O > NA > NA" in taxonomy
    rows, taxonomy, options = prepare(files, level_cols="order,family,genus", taxonomy_null="NA")
    assert (sets(rows, options), len(taxonomy)) == ([["O > F > G"], ["O"]], 3)


@pytest.mark.portable
def test_lists_in_cells(prepare):
    cells = {
        str(["pear, ripe", "baker's", 'a "b"']): ["pear, ripe", "baker's", 'a "b"'],
        '["caf\\u00e9"]': ["café"],
        "['pear' 'plum']": ["pear", "plum"],
        "('pear',)": ["pear"],
        'c("pear", "plum")': ["pear", "plum"],
        "[1, 2]": ["1", "2"],
        "{pear,plum}": ["pear", "plum"],
        "[other]": ["[other]"],
        "[a],[b]": ["[a]", "[b]"],
    }
    files = {"rows.csv": pd.DataFrame({"id": 1, "label": list(cells)}).to_csv(index=False)}
    rows, _, options = prepare(files, CODES, label_separator=",")
    assert sets(rows, options) == list(cells.values())


def test_labels_in_records(prepare):
    lines = '{"subjects": [{"uri": "a"}]}\n{"subjects": [{"uri": "b"}, {"uri": "c"}]}\n'
    rows, _, options = prepare({"rows.jsonl": lines}, CODES, label_col="subjects.uri")
    assert sets(rows, options) == [["a"], ["b", "c"]]


def test_json_lines_with_a_comment_are_not_taken_for_csv(prepare):
    with pytest.raises(InputError, match="no comment"):
        prepare({"rows.jsonl": '// exported\n{"label": "10"}\n'}, CODES)
