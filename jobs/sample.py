"""Run `hierspark sample` on a cluster: `spark-submit jobs/sample.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["sample", *sys.argv[1:]])
