"""The taxonomy: its graph, the readers of its files, and the matching of labels to its nodes.

- `graph` defines `Taxonomy`. `ordering` validates its edges and numbers its nodes.
- `readers` turns a file or a table into edges. A new file format goes there.
- `matching` finds the node that a label refers to, and `label_map` translates retired labels.
- `comparison` lists the differences between two taxonomies, and `export` writes one as CSV.
- `spelling` converts values to label text, `paths` handles paths such as `Music > Jazz`, and
  `limits` bounds the size of what is read.

Nothing here imports pyspark.
"""

from hierspark.taxonomy.graph import Taxonomy

__all__ = ["Taxonomy"]
