"""spark-submit jobs/demo.py FLAGS, with the flags of ``hierspark demo``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["demo", *sys.argv[1:]])
