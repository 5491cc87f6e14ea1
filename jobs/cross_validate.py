"""Run `hierspark cross-validate` on a cluster: `spark-submit jobs/cross_validate.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["cross-validate", *sys.argv[1:]])
