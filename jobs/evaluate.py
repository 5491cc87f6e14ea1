"""Run `hierspark evaluate` on a cluster: `spark-submit jobs/evaluate.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
