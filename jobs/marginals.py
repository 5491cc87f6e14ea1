"""spark-submit jobs/marginals.py FLAGS, with the flags of ``hierspark marginals``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["marginals", *sys.argv[1:]])
