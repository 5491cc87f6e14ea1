"""Files and folders without Spark: paths, file formats, and publishing a job's output.

| modules | subject |
|---|---|
| `location` | a path on any file system, which all other modules take |
| `record`, `manifest` | `run.json`, which marks an output as complete and lists its files |
| `staging`, `overwriting`, `workspace`, `switch` | publishing an output, as described below |
| `stored_output` | reading a published output |
| `parquet`, `thrift` | writing wide matrices to Parquet quickly |
| `delta_log` | finding the current files of a Delta table |
| `text_parts` | a text file, or a part of one, as decoded chunks of lines |
| `csv_layout`, `csv_quoting`, `csv_rows` | finding a CSV file's header and quoting; parsing it |
| `workbook_rows`, `arff_rows`, `libsvm_rows` | parsing the other files of rows |
| `read_options` | what a job tells those parsers |

The parser of a new row format goes here, and `hierspark.spark.io.row_formats` lists it.

Publishing
----------
An *output* is the folder that a job writes, and the *target* is the path that the user chose for
it. Wherever a job is killed, and even if two jobs have the same target, hierspark's readers find
the whole old output or the whole new one, never a mixture. `staging.staged` ensures this in four
steps:

1. **Check** (`overwriting`). The target must be empty, or be an old output that `--overwrite`
   allows the job to replace. It must not contain an input of the job or a file of the user's.
2. **Build** (`workspace`). The job writes into its own *workspace*, a hidden folder beside the
   target, and writes `run.json` last. A failure up to here leaves the target untouched.
3. **Commit** (`staging`). The job takes a *claim*, a short lock made of files, and checks the
   target again, since another job may have finished meanwhile. One atomic action then makes the
   new output the one that readers get:
    - where the file system can, the new folder is renamed to the target or exchanged with it;
    - elsewhere, such as on an object store, the job writes a *marker* file into the target.
4. **Clean up** (`switch`). After a marker, the files are moved into the target one by one, which
   is called a *switch*, and the marker is deleted. Finally the workspace is removed, together
   with those that dead jobs left behind.

During a switch, the folders look like this:

    runs/
        out/                        the target: some old files and some new ones
            publishing.json         the marker: names the workspace and the files to move
        _out.3f9a1c0b7e42.tmp/      the workspace
            output/                 the new run.json, and the files that are not yet moved
            scratch/                working data, which is never published

A reader (`stored_output`) that sees a marker takes `run.json` from the workspace, and looks for
each file first in the workspace and then in the target. Every step of a switch can be repeated, so
if the job is killed, the next job with the same target finishes the switch before its own check.
"""
