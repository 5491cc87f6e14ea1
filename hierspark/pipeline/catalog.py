"""``--output-tables``: saving a job's tables in the catalog, over nobody else's."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.spark.runtime.columns import first_line, quoted

# The first column carries both marks, so they are saved in one step with the rows. Iceberg keeps
# of a column's metadata only the comment, and tables of earlier versions have only the key.
_MARK = "written_by_hierspark"
_COMMENT = "Written by hierspark."
_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")  # in a column's name, on Delta


@dataclass(frozen=True)
class Catalog:
    """The tables whose names start with `prefix`.

    One that the job reads is never replaced: by its name or a view among the `inputs`, or by a URI
    among the `input_files`.
    """

    spark: SparkSession
    prefix: str
    overwrite: bool
    inputs: list[str]
    input_files: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"((\w+|`[^`]+`)\.){0,2}\w*", self.prefix):
            raise InputError(
                f"--output-tables {self.prefix!r} must look like schema.prefix or prefix."
            )
        schema = self.prefix.rpartition(".")[0]
        try:
            self.spark.sql(f"SHOW TABLES {'IN ' + schema if schema else ''}").collect()
        except PySparkException as error:
            raise InputError(f"--output-tables {self.prefix}: {first_line(error)}") from error

    def check(self, path: str) -> None:
        """Refuse, before anything is published, the table for `path` if it cannot be saved."""
        name = self._name(path)
        if any(_is_same(name, other) for other in self.inputs):
            raise InputError(f"The table {name} is also an input. Change --output-tables.")
        if not self.spark.catalog.tableExists(name):
            return
        if self._is_behind_a_view(name) or self._holds_an_input_file(name):
            raise InputError(
                f"The table {name} is also an input, through a view or by its path. "
                "Change --output-tables."
            )
        if not _is_marked(self.spark.table(name).schema):
            raise InputError(
                f"The table {name} exists and was not written by hierspark, so not even "
                "--overwrite replaces it. Change --output-tables."
            )
        if not self.overwrite:
            raise InputError(
                f"The table {name} exists. Add --overwrite, or change --output-tables."
            )

    def save(self, path: str, rows: DataFrame) -> None:
        """Save the table whose folder is at `path` within the output."""
        name, first = self._name(path), rows.schema[0]
        comment = f"{first.metadata.get('comment', '').removesuffix(_COMMENT).strip()} {_COMMENT}"
        metadata = first.metadata | {_MARK: True, "comment": comment.strip()}
        columns = [quoted(each) for each in rows.columns]
        marked = rows.select(columns[0].alias(first.name, metadata=metadata), *columns[1:])
        writer = marked.write.mode("overwrite" if self.overwrite else "error")
        # Only where needed, since older readers cannot open such a table. Other formats ignore it.
        if any(map(_NEEDS_COLUMN_MAPPING.search, _field_names(rows.schema))):
            writer = writer.option("delta.columnMapping.mode", "name")
        try:
            writer.option("overwriteSchema", "true").saveAsTable(name)
        except Exception as error:
            raise HiersparkError(f"The table {name} was not saved: {describe(error)}") from error

    def _is_behind_a_view(self, name: str) -> bool:
        """By the inputs' query plans, since formats such as Iceberg list no input files."""
        for other in filter(self.spark.catalog.tableExists, self.inputs):
            plan = self.spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {other}").collect()[0][0]
            read = re.findall(r"SubqueryAlias (.+\..+)", plan)
            if any(_is_same(name, each.strip()) for each in read):
                return True
        return False

    def _holds_an_input_file(self, name: str) -> bool:
        if not self.input_files:
            return False
        files = {file for uri in self.input_files for file in _spellings(uri)}
        facts = self.spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
        if uris := [row[1] for row in facts if row[0] == "Location" and "/" in row[1]]:
            folders = _spellings(uris[-1])
            return any(_is_inside(file, folder) for file in files for folder in folders)
        return any(files & _spellings(uri) for uri in self.spark.table(name).inputFiles())

    def _name(self, path: str) -> str:
        joint = "" if self.prefix.endswith((".", "_")) or not self.prefix else "_"
        return self.prefix + joint + re.sub(r"\W", "_", path)


def _is_same(first: str, second: str) -> bool:
    """Whether two names may mean one table: they agree in all the parts that both give."""
    parts = (reversed(name.replace("`", "").lower().split(".")) for name in (first, second))
    return all(a == b for a, b in zip(*parts, strict=False))


def _is_marked(schema: T.StructType) -> bool:
    metadata = schema[0].metadata if len(schema) else {}
    return _MARK in metadata or metadata.get("comment", "").endswith(_COMMENT)


def _field_names(kind: T.DataType) -> Iterator[str]:
    """The names of the columns, and of the fields nested in them."""
    if isinstance(kind, T.StructType):
        for each in kind:
            yield each.name
            yield from _field_names(each.dataType)
    elif isinstance(kind, T.ArrayType):
        yield from _field_names(kind.elementType)
    elif isinstance(kind, T.MapType):
        yield from _field_names(kind.keyType)
        yield from _field_names(kind.valueType)


def _spellings(uri: str) -> set[tuple[str, ...]]:
    """A URI's host and folders, as written and unescaped. One store may have several schemes."""
    rest = re.sub(r"^[a-zA-Z][\w+.-]*:", "", uri)
    paths = {rest, unquote(rest)}
    if uri.startswith(("file:", "/")):
        paths |= set(map(os.path.realpath, paths))
    return {tuple(filter(None, path.split("/"))) for path in paths}


def _is_inside(file: tuple[str, ...], folder: tuple[str, ...]) -> bool:
    """Whether `file`, taken literally or as a glob, is the folder or lies in it."""
    return len(file) >= len(folder) and all(
        name == part or fnmatchcase(name, part) for name, part in zip(folder, file, strict=False)
    )
