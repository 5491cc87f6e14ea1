"""spark-submit jobs/evaluate.py FLAGS, with the flags of ``hierspark evaluate``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
