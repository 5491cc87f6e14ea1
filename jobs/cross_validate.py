"""spark-submit jobs/cross_validate.py FLAGS, with the flags of ``hierspark cross-validate``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["cross-validate", *sys.argv[1:]])
