"""Run `hierspark demo` on a cluster: `spark-submit jobs/demo.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["demo", *sys.argv[1:]])
