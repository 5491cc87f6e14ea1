"""The session, Arrow transfers, broadcasts and caching, on classic Spark and Connect."""
