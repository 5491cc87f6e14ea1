"""Run `hierspark taxonomy` on a cluster: `spark-submit jobs/taxonomy.py FLAGS`."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["taxonomy", *sys.argv[1:]])
