"""The jobs: what happens between a job's options and its published output.

Start with `launch`, which runs every job that reads rows.

| module | contents |
|---|---|
| `launch` | opening the session, inputs and output of a job, and running it |
| `inputs`, `fetching` | reading the rows, and finding or fetching the taxonomy |
| `steps` | the jobs `marginals`, `cost-matrix`, `train` and `predict` |
| `evaluation` | the job `evaluate`, and the `Evaluation` that Python callers get |
| `history`, `tracking` | recording an evaluation in a history, and it or a model in MLflow |
| `run`, `plan`, `resume` | the job `run`, the options of its steps, and skipping finished ones |
| `cross_validate`, `demo`, `inspection` | the jobs `cross-validate`, `demo` and `taxonomy` |
| `dry_run` | checking an evaluation before the training that precedes it |
| `output`, `catalog` | writing the output folder, and saving its tables in the catalog |
| `job_sources` | what a job reads, which its output must not replace |
| `outcome` | what a job reports to the command line |
"""
