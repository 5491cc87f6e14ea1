"""The command line: flags and config files."""
