"""The readers of taxonomies in tables: delimited text, workbooks, Parquet, DataFrames and records.

Every table is first converted to a `Grid` of text (`grid`). `workbook` extracts the rows of Excel
sheets, `columns` splits text, and `header_row` finds the header below any titles. The layouts are
`edges`, `levels`, `staggered` and `codes`. They share `headers` (what a header says about its
column), `naming` (names, descriptions and synonyms) and `cautions` (warnings about edge tables).
"""
