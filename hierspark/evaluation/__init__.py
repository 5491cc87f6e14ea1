"""Metrics, intervals, comparisons and gates, computed from grouped counts."""
