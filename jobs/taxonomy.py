"""spark-submit jobs/taxonomy.py FLAGS, with the flags of ``hierspark taxonomy``."""

import sys

from hierspark.cli.main import main

if __name__ == "__main__":
    main(["taxonomy", *sys.argv[1:]])
