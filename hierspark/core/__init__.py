"""The mathematics: information weights, scans, metrics, solvers, decoding. No Spark, no I/O."""
