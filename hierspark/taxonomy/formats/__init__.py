"""A module for each kind of file. Each gives a `Draft`, or None if the file is of another kind."""
