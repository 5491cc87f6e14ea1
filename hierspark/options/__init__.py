"""Every option of the jobs and the Python functions, declared once.

An option is a field of a frozen dataclass. Its name is also a flag, a key of `--config` files and
a key of `run.json`, so it must not change. Nothing heavy is imported here, to keep `--help` fast.

| module | contents |
|---|---|
| `base` | how an option is declared, converted and checked |
| `steps` | the options for reading rows, counting labels and building costs |
| `training`, `prediction`, `evaluation`, `taxonomy`, `unlabelled` | the options of each of these |
| `jobs` | a class for each job, which adds where to read and write |
| `naming` | respelling the flags in a message for a Python or MLlib caller |
"""
