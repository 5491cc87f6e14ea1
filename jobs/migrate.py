"""Run `hierspark migrate` on a cluster: `spark-submit jobs/migrate.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["migrate", *sys.argv[1:]])
