"""spark-submit jobs/cost_matrix.py FLAGS, with the flags of ``hierspark cost-matrix``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["cost-matrix", *sys.argv[1:]])
