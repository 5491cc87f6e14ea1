"""Terminal tables and progress, from small tables. No Spark."""
