"""The readers of taxonomies in tables: delimited text, workbooks, Parquet, DataFrames and records.

Every table is first converted to a `Grid` of text (`grid`). `workbook` extracts the rows of Excel
sheets, and `column_detection` splits text that has no known header. `layout` then finds the header
and offers the grid to the reader of each layout: `edges`, `levels`, `staggered` and `codes`.
Those share `headers` (what a header says about its column), `naming` (which column holds the
names) and `cautions` (warnings about edge tables).

A new layout is a function `(grid, options) -> ParsedEdges | None` in a module of its own, listed in
`layout`.
"""
