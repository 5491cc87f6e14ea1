"""spark-submit jobs/predict.py FLAGS, with the flags of ``hierspark predict``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
