"""Reading and writing tables with Spark, on whatever storage the session reaches.

| modules | subject |
|---|---|
| `locations`, `remote_locations`, `s3` | turning a user's path into a `Location` for this session |
| `access` | checking that the executors reach a job's storage |
| `sources` | reading an input, by detecting its format and calling one of the rows below |
| `row_formats` | the formats: how each is recognised, and which flags it takes |
| `csv`, `workbook`, `json`, `fasttext`, `arff`, `libsvm` | files that `text_files` fetches |
| `union` | stacking several inputs |
| `delta`, `stored_tables` | reading Delta tables, and the tables of hierspark's own outputs |
| `table_roots` | refusing to read the files of a Delta, Iceberg or Hudi table as plain Parquet |
| `small_sources` | collecting a small input, such as a taxonomy, to the driver |
| `digest` | fingerprinting the rows of a DataFrame |
| `writers` | writing a large table as Parquet |

A new input format gets a parser in `hierspark.io`, a module here that runs the parser on the
executors, and an entry in `row_formats.TEXT_FORMATS`.
"""
