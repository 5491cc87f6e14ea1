"""Saving the tables of an output in Spark's catalog, for `--output-tables`.

Only a table that hierspark wrote is ever replaced, and never one that the job reads.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.io.location import is_inside
from hierspark.spark.runtime.columns import quoted

# A table is marked as hierspark's in the metadata of its first column, which is saved in one step
# with the rows. There are two marks: Iceberg keeps only the comment, and hierspark 0.2 wrote only
# the key.
_MARK_KEY = "written_by_hierspark"
_MARK_COMMENT = "Written by hierspark."
# Delta allows these characters in a column's name only with column mapping.
_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")


@dataclass(frozen=True)
class Catalog:
    """The catalog tables of one job.

    The methods take the path of a table within the output. With the prefix `shop.run`, the path
    `train/nodes` is saved as `shop.run_train_nodes`.

    Attributes
    ----------
    spark : SparkSession
    prefix : str
        The value of `--output-tables`. Construction checks that its schema exists.
    overwrite : bool
        Whether tables that hierspark wrote earlier may be replaced.
    input_tables : list of str
        The tables and views that the job reads.
    input_uris : list of str
        The files, folders and globs that the job reads.
    """

    spark: SparkSession
    prefix: str
    overwrite: bool
    input_tables: list[str]
    input_uris: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"((\w+|`[^`]+`)\.){0,2}\w*", self.prefix):
            raise InputError(
                f"--output-tables {self.prefix!r} must look like schema.prefix or prefix."
            )
        schema = self.prefix.rpartition(".")[0]
        try:
            self.spark.sql(f"SHOW TABLES {'IN ' + schema if schema else ''}").collect()
        except PySparkException as error:
            raise InputError(f"--output-tables {self.prefix}: {describe(error)}") from error

    def check(self, path: str) -> None:
        """Raise `InputError` if the table may not be saved. Call it before publishing anything."""
        name = self._table_name(path)
        if any(_may_be_same_table(name, table) for table in self.input_tables):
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
        """Save the rows as a table that is marked as hierspark's, or raise `HiersparkError`."""
        name = self._table_name(path)
        writer = _with_mark(rows).write.mode("overwrite" if self.overwrite else "error")
        # Only where needed, since older Delta readers cannot open such a table. Other formats
        # ignore the option.
        if any(map(_NEEDS_COLUMN_MAPPING.search, _field_names(rows.schema))):
            writer = writer.option("delta.columnMapping.mode", "name")
        try:
            writer.option("overwriteSchema", "true").saveAsTable(name)
        except Exception as error:
            raise HiersparkError(f"The table {name} was not saved: {describe(error)}") from error

    def _table_name(self, path: str) -> str:
        separator = "" if self.prefix.endswith((".", "_")) or not self.prefix else "_"
        return self.prefix + separator + re.sub(r"\W", "_", path)

    def _is_behind_a_view(self, name: str) -> bool:
        """Return whether an input view reads the table."""
        # The query plan is searched, because formats such as Iceberg list no input files.
        for view in filter(self.spark.catalog.tableExists, self.input_tables):
            plan = self.spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {view}").collect()[0][0]
            tables_read = re.findall(r"SubqueryAlias (.+\..+)", plan)
            if any(_may_be_same_table(name, table.strip()) for table in tables_read):
                return True
        return False

    def _holds_an_input_file(self, name: str) -> bool:
        """Return whether an input lies in the table's folder, or is one of its files."""
        if not self.input_uris:
            return False
        inputs = {path for uri in self.input_uris for path in _possible_paths(uri)}
        details = self.spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
        # A column may be called Location too, but its type has no slash.
        locations = [row[1] for row in details if row[0] == "Location" and "/" in row[1]]
        if locations:
            folders = _possible_paths(locations[-1])
            return any(is_inside(path, folder) for path in inputs for folder in folders)
        return any(inputs & _possible_paths(uri) for uri in self.spark.table(name).inputFiles())


def _may_be_same_table(first: str, second: str) -> bool:
    """Return whether two names agree in all the parts that both give, as `a.rows` and `rows` do."""
    first_parts, second_parts = (
        reversed(name.replace("`", "").lower().split(".")) for name in (first, second)
    )
    return all(left == right for left, right in zip(first_parts, second_parts, strict=False))


def _with_mark(rows: DataFrame) -> DataFrame:
    first = rows.schema[0]
    own_comment = first.metadata.get("comment", "").removesuffix(_MARK_COMMENT).strip()
    marks = {_MARK_KEY: True, "comment": f"{own_comment} {_MARK_COMMENT}".strip()}
    marked = quoted(first.name).alias(first.name, metadata=first.metadata | marks)
    return rows.select(marked, *map(quoted, rows.columns[1:]))


def _is_marked(schema: T.StructType) -> bool:
    metadata = schema[0].metadata if len(schema) else {}
    return _MARK_KEY in metadata or metadata.get("comment", "").endswith(_MARK_COMMENT)


def _field_names(data_type: T.DataType) -> Iterator[str]:
    """Yield the names of a schema's columns, and of all the fields nested in them."""
    if isinstance(data_type, T.StructType):
        for struct_field in data_type:
            yield struct_field.name
            yield from _field_names(struct_field.dataType)
    elif isinstance(data_type, T.ArrayType):
        yield from _field_names(data_type.elementType)
    elif isinstance(data_type, T.MapType):
        yield from _field_names(data_type.keyType)
        yield from _field_names(data_type.valueType)


def _possible_paths(uri: str) -> set[tuple[str, ...]]:
    """Return the paths that a URI may mean, without its scheme and split at their slashes.

    This is looser than `Location.contains`, because a catalog may report a table's folder
    percent-encoded, through a symbolic link, or under any scheme of its store.
    """
    path = re.sub(r"^[a-zA-Z][\w+.-]*:", "", uri)
    paths = {path, unquote(path)}
    if uri.startswith(("file:", "/")):
        paths |= set(map(os.path.realpath, paths))
    return {tuple(filter(None, path.split("/"))) for path in paths}
