"""What hierspark stores, and reading it back. No Spark."""
