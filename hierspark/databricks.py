"""Detecting whether this process runs on Databricks."""

import os


def is_databricks() -> bool:
    """Return whether this process runs on Databricks."""
    # A cluster with a custom container has the file, but not the variable.
    return "DATABRICKS_RUNTIME_VERSION" in os.environ or os.path.exists("/databricks/DBR_VERSION")


def is_serverless() -> bool:
    """Return whether this is Databricks serverless compute, whose version reads `client.N`."""
    return os.environ.get("DATABRICKS_RUNTIME_VERSION", "").startswith("client.")
