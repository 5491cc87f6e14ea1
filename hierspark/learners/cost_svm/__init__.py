"""Dekel's cost-sensitive SVM."""
