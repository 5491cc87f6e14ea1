"""Run `hierspark predict` on a cluster: `spark-submit jobs/predict.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
