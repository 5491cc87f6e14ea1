"""The readers of taxonomies in JSON and YAML.

`parsing` turns the text into a `Document`, and `records` finds the records in it. Its shape is then
one of those in `obo_graphs`, `graphs` or `nested`. Flat records go on to the readers of tables.
"""
