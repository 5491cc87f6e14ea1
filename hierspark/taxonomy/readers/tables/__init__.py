"""Readers of taxonomies in tables: delimited text, workbooks, Parquet and records."""
