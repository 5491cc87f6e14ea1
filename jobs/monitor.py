"""Run `hierspark monitor` on a cluster: `spark-submit jobs/monitor.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["monitor", *sys.argv[1:]])
