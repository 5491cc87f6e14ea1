"""Reading and writing tables with Spark."""
