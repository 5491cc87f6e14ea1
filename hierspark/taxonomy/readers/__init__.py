"""A reader for each kind of taxonomy file. Each gives `ParsedEdges`."""
