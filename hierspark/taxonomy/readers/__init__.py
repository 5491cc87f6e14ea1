"""The readers of taxonomy files. Each turns one format into `ParsedEdges`.

`reading.read` fetches a source (`files`, `table_formats`), lets `detection` choose a reader, and
checks the edges that the reader returns.

| format                            | looks like                           | module             |
|-----------------------------------|--------------------------------------|--------------------|
| edges, parent-child, child-parent | a table of `id,parent`               | `tables.edges`     |
| edges                             | `parent: A child: B` on each line    | `lines`            |
| children                          | a parent and its children on a line  | `lines`            |
| paths                             | `A > B > C` on each line             | `lines`            |
| paths                             | a table with a column of paths       | `tables.levels`    |
| levels                            | a table with a column for each level | `tables.levels`    |
| levels                            | codes indented by columns            | `tables.staggered` |
| codes                             | `11, 111, 112`, nested by prefix     | `tables.codes`     |
| (detected only)                   | an indented outline                  | `lines`            |
| json, yaml                        | nested names, or records             | `nested`           |
| obo                               | an OBO ontology                      | `obo`              |
| skos, owl                         | concepts or classes in RDF           | `rdf`              |
| arff                              | the hierarchy of a Clus ARFF file    | `arff`             |

The other modules parse syntax for these: `delimited` splits text into fields, `documents` parses
JSON and YAML, and `records` finds the records in them.

To add a format:

1. Write a function that returns `ParsedEdges`, or None if the input has another format. `obo` is a
   short example. If the format is a layout of a table, put the function in `tables` and let it take
   a `Grid`; it then works for CSV, Excel, Parquet and DataFrames alike.
2. Call it from `detection._try_text_readers`, or for a table list it in `tables.layout`.
3. To let users ask for it by name, add the name to `Format` in `hierspark.options.taxonomy`.
4. Add a row above and in `docs/guides/taxonomies.md`, and a sample in `tests/taxonomy/readers`.
"""
