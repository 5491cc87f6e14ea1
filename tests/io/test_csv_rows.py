"""The CSV reader without Spark. Each file is read whole, and cut into parts at every line."""

import codecs
import csv
import io
import pickle
import re
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hierspark import InputError
from hierspark.io import csv_quoting, text_parts
from hierspark.io.csv_layout import find_layout
from hierspark.io.csv_rows import plan_parts, read_part, survey_part
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import TextPart, head_of
from hierspark.taxonomy.readers.encoding import decode

KNOWN = ("id", "label", "text")


def read(data, cuts=None, encoding=None, **flags):
    """Return the rows of a file, read whole or in parts that start at the line indices `cuts`."""
    options = ReadOptions(KNOWN, **flags)
    layout = find_layout(decode(head_of(data, "f", encoding), "f", encoding), "f", options)
    parts, plans = [TextPart.whole(data, "f", encoding)], [None]
    if cuts is not None:
        lines = io.BytesIO(data).readlines()
        parts = [
            TextPart("f", [b"".join(lines[start:end])].__iter__, encoding, start, start + 1)
            for start, end in pairwise(
                sorted({0, len(lines)} | {c for c in cuts if c < len(lines)})
            )
        ]
        surveyed = [survey_part(part, options, layout, keeps_text=True) for part in parts]
        plans = plan_parts(surveyed, "f", options)
    return [
        [field.as_py() or "" for field in row]
        for part, plan in zip(parts, plans, strict=True)
        for batch in read_part(part, layout.columns, options, plan)
        for row in zip(*batch, strict=True)
    ]


@pytest.fixture(params=[None, range(2, 99)], ids=["whole", "in parts"])
def cuts(request):
    return request.param


def write_as_spark(rows, separator):
    def field(text):
        if text and not re.search(f'["\r\n{separator}]', text):
            return text
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "".join(separator.join(map(field, row)) + "\n" for row in rows)


def write_as_pandas(rows, separator):
    table = pd.DataFrame(rows[1:], columns=rows[0])
    return table.to_csv(index=False, sep=separator, lineterminator="\r\n")


def csv_module_writer(quoting):
    def write(rows, separator):
        text = io.StringIO()
        csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
        return text.getvalue()

    return write


WRITERS = [
    (write_as_spark, "backslash"),
    (write_as_pandas, "double"),
    (csv_module_writer(csv.QUOTE_MINIMAL), "double"),
    (csv_module_writer(csv.QUOTE_ALL), "double"),
]
PIECES = [*'""\\\\,;|\t\n\r é€a1', "\r\n", "3,17", "NA", "null", "\ufeff", "some longer words"]
FIELDS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.integers(1, 2).flatmap(
        lambda n: st.lists(st.lists(FIELDS, min_size=n, max_size=n), min_size=1, max_size=5)
    ),
    st.sampled_from(WRITERS),
    st.sampled_from(",\t;|"),
    st.sets(st.integers(1, 12)),
)
@example([["C:\\temp", 'a\\"b']], WRITERS[0], ",", set())
@example([["a\n\nb\n", '"\n"']], WRITERS[1], ",", {2, 3, 4, 5})
def test_a_written_table_reads_back_or_is_refused_with_a_flag_that_works(
    fields, writer, separator, cuts
):
    rows = [[str(i), *row] for i, row in enumerate(fields)]
    write, quoting = writer
    data = write([KNOWN[: len(rows[0])], *rows], separator).encode()

    def outcome(cuts):
        try:
            return read(data, cuts)
        except InputError as error:
            return str(error)

    whole = outcome(None)
    assert whole == rows or ("two ways" in whole and "--quoting" in whole)
    assert outcome(cuts) == whole
    assert read(data, quoting=quoting) == read(data, cuts, quoting=quoting) == rows


@pytest.mark.parametrize(
    ("data", "texts"),
    [
        (rb'id,text|1,"the \"green\", ripe one"|2,C:\a', ['the "green", ripe one', "C:\\a"]),
        (rb'id,text|1,"C:\a\, b\"|2,12" loaf', ["C:\\a\\, b\\", '12" loaf']),
        (b'id\ttext|1\t"Green" pears|2\t12" loaf', ['"Green" pears', '12" loaf']),
        (b'id\ttext|1\t"Green pears|2\tloaf', ['"Green pears', "loaf"]),
        (b'id\ttext|1\t"12"" loaf"|2\t"a"', ['12" loaf', "a"]),
        (b'"id"\t"text"|1\t"a"', ["a"]),
        (b"sep=;|id;text|1;3,17|2;1.200", ["3,17", "1.200"]),
        (b"id,text|1,a,,|2,b||,| |3,c, |\x1a", ["a", "b", "c"]),
        (b"id,text\r1,a\r2,b\r", ["a", "b"]),
        (
            b"id,text|" + b"1,some words \0 and more words|" * 50,
            ["some words \0 and more words"] * 50,
        ),
        (b"id,text|1," + b"x" * 200_000, ["x" * 200_000]),
        (b"id,text", []),
    ],
    ids=range(12),
)
def test_fields_arrive_as_typed(data, texts, cuts):
    assert [text for _, text in read(data.replace(b"|", b"\n"), cuts)] == texts


@pytest.mark.parametrize(
    ("data", "readings"),
    [
        (
            b'id\ttext\n1\t"a\n2\tb\n3\t12"\n',
            {"none": ['"a', "b", '12"'], "double": ["a\n2\tb\n3\t12"]},
        ),
        (b'id,text\n1,"a\n2,12"\n', {"none": ['"a', '12"'], "double": ["a\n2,12"]}),
        (b'id\ttext\n1\t"Green"\n', {"none": ['"Green"'], "double": ["Green"]}),
        (b'id,text\n1,"a\\\\b,c"\n', {"double": ["a\\\\b,c"], "backslash": ["a\\b,c"]}),
    ],
)
def test_two_readings_are_refused_until_a_flag_chooses(data, readings, cuts):
    with pytest.raises(InputError, match="two ways") as refusal:
        read(data, cuts)
    for quoting, texts in readings.items():
        assert f"--quoting {quoting}" in str(refusal.value)
        assert [text for _, text in read(data, cuts, quoting=quoting)] == texts


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"3,a,b\n", "line 6, has 3 cells under 2"),
        (b"3\n", "line 6, has 1 cells"),
        (b'3,"a\n4,b\n', "from line 6: .* quotes"),
        (b'3,"a" b\n', "from line 6: .* quotes"),
        (b"3,\xc3\xa9\xc3\xa9 \xe9\n", "line 6: the byte 0xe9 .*--encoding"),
    ],
)
def test_a_broken_row_is_refused_with_its_line(line, message, cuts):
    with pytest.raises(InputError, match=message):
        read(b'id,text\n1,"a\nb"\n\n2,c\n' + line, cuts)


def test_a_broken_row_keeps_its_place_when_it_is_marked_for_rejection(cuts):
    rows = read(b'id,label\n1,"a\nb"\n2\n3,c\n4,d,e\n5,f\n', cuts, can_reject=True)
    assert [row[0] for row in rows] == list("12345")
    assert rows[3][1] == "(broken row) f, line 6, has 3 cells under 2 headers: ['4', 'd', 'e']"


def test_rows_of_every_width_keep_their_order_and_levels(cuts):
    data = b'id,top,sub\r\n1,a,b,,\r\n2,"c\r\nd",e\r\n3,f\r\n\r\n4,g,h,\r\n5,i,j,k\r\n'
    assert read(data, cuts, can_reject=True, label_cols=("top", "sub")) == [
        ["1", "a", "b"],
        ["2", "c\r\nd", "e"],
        ["3", "(broken row) f, line 5, has 2 cells under 3 headers: ['3', 'f']", ""],
        ["4", "g", "h"],
        ["5", "(broken row) f, line 8, has 4 cells under 3 headers: ['5', 'i', 'j', 'k']", ""],
    ]


def test_a_row_with_line_breaks_has_one_limit(cuts, monkeypatch):
    monkeypatch.setattr(csv_quoting, "_MAX_OPEN_ROW_BYTES", 100)
    monkeypatch.setattr(text_parts, "CHUNK_BYTES", 20)
    assert read(b'id,text\n1,"' + b"line\n" * 15 + b'"\n', cuts) == [["1", "line\n" * 15]]
    with pytest.raises(InputError, match=r"from line 2: .* within"):
        read(b'id,text\n1,"' + b"line\n" * 30 + b'"\n', cuts)


def test_the_survey_of_a_part_does_not_hold_its_rows():
    layout = find_layout("id,text\n", "f", ReadOptions())
    part = TextPart("f", [b"1,no quotes\n" * 100_000].__iter__, offset=100)
    assert len(pickle.dumps(survey_part(part, ReadOptions(), layout))) < 2_000


def test_without_a_header_the_first_line_is_a_row(cuts):
    data = b"sweet, green\tpear\nloaf\t\n"
    assert read(data, cuts, no_header=True) == [["sweet, green", "pear"], ["loaf", ""]]
    assert find_layout(data.decode(), "f", ReadOptions(no_header=True)).columns == ("1", "2")


def test_plain_lines_of_text_are_one_column():
    lines = ["sweet, green pear", "plum", '12" loaf; rye', "a, b, c"]
    assert read("\n".join(lines).encode(), no_header=True) == [[line] for line in lines]


def test_one_column_with_separators_in_it_is_not_split():
    assert read(b'text\n"a; b"\nc; d\n"e\nf"\n') == [["a; b"], ["c; d"], ["e\nf"]]


@pytest.mark.parametrize("text", ["Café", "€ 5", "niño", "Men’s", "™", "Ærø", "„Fuß“ für"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_usual_encodings_need_no_flag(text, encoding):
    assert read(f"id,text\n1,{text}\n".encode(encoding)) == [["1", text]]


@pytest.mark.parametrize(
    ("text", "encoding"), [("表,ソ", "shift_jis"), ("Łódź", "cp1250"), ("é", "utf-16-le")]
)
def test_any_other_encoding_can_be_named(text, encoding):
    assert read(f'id,text\n1,"{text}"\n'.encode(encoding), encoding=encoding) == [["1", text]]


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_one_bad_byte_does_not_garble_the_accents(mark):
    with pytest.raises(InputError, match="line 3"):
        decode(mark + "id,text\n1,crème\n".encode() + b"2,\xff\n", "f")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_rows_and_characters_survive_the_ends_of_chunks(encoding, monkeypatch):
    monkeypatch.setattr(text_parts, "CHUNK_BYTES", 33)
    monkeypatch.setattr(text_parts, "HEAD_BYTES", 33)
    rows = [[str(i), 'é\n"€"\n' * i] for i in range(20)]
    assert read(write_as_pandas([["id", "text"], *rows], ",").encode(encoding)) == rows
