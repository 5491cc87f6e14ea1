"""spark-submit jobs/run.py FLAGS, with the flags of ``hierspark run``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
