"""Reading JSON Lines, or one JSON array of records, as a DataFrame."""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.spark.io.text_files import TextFiles

# By default, Spark takes a record with a string of over 20 million characters for malformed.
_OPTIONS = {"mode": "FAILFAST", "maxStringLen": str(2**31 - 1)}


def is_json(head: str) -> bool:
    """Return whether text starts with a record, or with an array of records."""
    # A head ends before a line that does not fit in it, so it may hold only the opening brackets.
    return bool(re.match(r'\s*(\[\s*\Z|(\[\s*)?\{\s*(["}]|\Z))', head))


def is_json_array(head: str) -> bool:
    """Return whether text starts with an array of records that takes several lines."""
    first_line = head.partition("\n")[0].rstrip()
    return is_json(head) and head.lstrip().startswith("[") and not first_line.endswith("]")


def read_json_array(files: TextFiles) -> DataFrame:
    """Read files that each hold one array. Spark tells UTF-8 from UTF-16 by itself."""
    if _is_xz(files):
        raise InputError(
            f"{files.name} is one JSON array, which Spark cannot read from xz. Decompress it, or "
            "use gzip or JSON Lines."
        )
    return files.spark.read.options(**_OPTIONS).json(files.path, multiLine=True)


def read_json_lines(files: TextFiles) -> DataFrame:
    """Read a record from each line. With xz or other than UTF-8, the head decides the columns."""
    is_utf8 = files.encoding in (None, "utf-8") and files.text.encode() in files.head
    if is_utf8 and not _is_xz(files):
        return files.spark.read.options(**_OPTIONS).json(files.path)
    sample = ",".join(filter(str.strip, files.text.split("\n")))
    empty = files.spark.range(1).select(F.from_json(F.lit("[]"), F.schema_of_json(f"[{sample}]")))
    array_type = empty.schema[0].dataType
    assert isinstance(array_type, T.ArrayType)
    assert isinstance(array_type.elementType, T.StructType)
    record = F.from_json("line", array_type.elementType, _OPTIONS)
    return (
        files.lines().where(F.col("line").rlike(r"\S")).select(record.alias("row")).select("row.*")
    )


def _is_xz(files: TextFiles) -> bool:
    return files.name.lower().endswith(".xz")
