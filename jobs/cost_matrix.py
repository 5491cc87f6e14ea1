"""Run `hierspark cost-matrix` on a cluster: `spark-submit jobs/cost_matrix.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["cost-matrix", *sys.argv[1:]])
