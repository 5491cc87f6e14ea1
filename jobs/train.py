"""Run `hierspark train` on a cluster: `spark-submit jobs/train.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
