"""Featurisers, which turn text, table columns and vectors into sparse rows."""
