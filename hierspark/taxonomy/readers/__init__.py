"""The readers of taxonomy files. Each turns one format into `ParsedEdges`.

`reading.read` fetches a source (`files`, `table_formats`) and opens it (`containers`). `detection`
then chooses a reader by the evidence that each format needs, and `reading` checks its edges.

| format                     | evidence                                        | module           |
|----------------------------|-------------------------------------------------|------------------|
| edges                      | the lines of NCBI's `nodes.dmp`                 | ncbi             |
| skos, owl                  | the start of a syntax of RDF                    | rdf              |
| obo                        | `format-version:` or `[Term]`                   | obo              |
| arff                       | `@relation` or `@attribute`                     | arff             |
| json, yaml                 | the suffix, a first bracket, or keys throughout | documents        |
| edges                      | JSON with edges of `sub`, `pred` and `obj`      | documents        |
| edges                      | JSON with `nodes`, and `edges` or `links`       | documents        |
| json, yaml                 | records, links, or names that hold collections  | documents        |
| edges                      | `parent: A child: B` on each line               | lines            |
| paths                      | lines of names that start alike: `A > B > C`    | lines            |
| outline                    | indented names, with siblings aligned           | lines            |
| edges                      | a header of parents, or columns that overlap    | tables.edges     |
| parent-child, child-parent | the user's word                                 | tables.edges     |
| children                   | rows whose first cells recur in the others      | tables.edges     |
| levels                     | headers of levels, or rows that extend others   | tables.levels    |
| levels                     | codes indented by columns                       | tables.staggered |
| paths                      | a header of paths, or a column of them          | tables.levels    |
| codes                      | codes of which half nest: `11, 111, 112`        | tables.codes     |

`text` has the signs of prose, markup, code and logs, `delimited` splits text into fields, and
`names_file` reads `--names`.

To add a format:

1. Write a function that finds its evidence, and one that reads it. `ncbi` is a short example. If
   the format is a layout of a table, put them in `tables` and let them take a `Grid`; they then
   work for CSV, Excel, Parquet and DataFrames alike.
2. List them in `detection.FORMATS`, with the options that the reader uses.
3. To let users ask for it by name, add the name to `Format` in `hierspark.options.taxonomy`.
4. Add a row above and in `docs/guides/taxonomies.md`, and a sample in `tests/taxonomy/readers`.
"""
