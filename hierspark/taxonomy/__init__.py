"""The immutable taxonomy, its file readers, and the matching of labels to its nodes."""

from hierspark.taxonomy.graph import Taxonomy

__all__ = ["Taxonomy"]
