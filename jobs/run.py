"""Run `hierspark run` on a cluster: `spark-submit jobs/run.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
