"""Terminal tables, progress and the HTML report, from small tables. No Spark."""
