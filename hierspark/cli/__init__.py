"""The command line.

`main` runs a job and turns its outcome into an exit code. It reads the flags with `parser`, merges
them with a config file in `config`, and prints progress and warnings through `messages`.
"""
