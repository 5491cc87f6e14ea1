"""Reading Excel workbooks as a DataFrame of text.

A workbook cannot be cut and is slow to parse, so the driver reads it, once for the whole job.
"""

from collections.abc import Iterator
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.io.read_options import ReadOptions
from hierspark.io.workbook_rows import read_workbook
from hierspark.spark.io.text_files import TextFiles, file_name
from hierspark.spark.io.union import union
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.columns import quoted
from hierspark.spark.runtime.text_numbers import FROM_NUMBERS
from hierspark.taxonomy.readers.files import ZIP

MAX_BYTES = 50_000_000  # of all the workbooks of one input


def read_workbooks(files: TextFiles, options: ReadOptions) -> DataFrame:
    """Stack the chosen sheets of all files."""
    # While a workbook is open, Excel keeps a lock file such as ~$labels.xlsx beside it.
    listing = files.whole_files().where(~F.col("path").rlike(r"/~\$[^/]*$"))
    if (arrow.collect(listing.select(F.sum("length")))[0][0].as_py() or 0) > MAX_BYTES:
        raise InputError(
            f"The workbooks at {files.path} take over {MAX_BYTES // 10**6} MB, which is the limit. "
            "Save their rows as CSV."
        )
    return reduce(union, _sheets(listing, options))


def _sheets(listing: DataFrame, options: ReadOptions) -> Iterator[DataFrame]:
    folders = listing.drop("path", "length", "content").schema
    for file in arrow.collect(listing).sort_by("path").to_pylist():
        source = file_name(file["path"])
        if not file["content"].startswith(ZIP):
            raise InputError(f"{source} is no workbook, as others are. Pass it as its own --input.")
        folder_values = [F.lit(file[f.name]).cast(f.dataType).alias(f.name) for f in folders]
        for sheet in read_workbook(file["content"], source, options):
            cells = [
                quoted(name).alias(name, metadata={FROM_NUMBERS: True})
                if name in sheet.decimal_cols
                else quoted(name)
                for name in sheet.table.column_names
            ]
            yield arrow.to_frame(listing.sparkSession, sheet.table).select(*cells, *folder_values)
