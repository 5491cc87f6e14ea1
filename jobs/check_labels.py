"""Run `hierspark check-labels` on a cluster: `spark-submit jobs/check_labels.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["check-labels", *sys.argv[1:]])
