"""spark-submit jobs/train.py FLAGS, with the flags of ``hierspark train``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
