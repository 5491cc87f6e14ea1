"""Run `hierspark marginals` on a cluster: `spark-submit jobs/marginals.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["marginals", *sys.argv[1:]])
