"""Assessing classifiers from a table of counted outcomes: metrics, verdicts, causes. No Spark."""
