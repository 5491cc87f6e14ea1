"""``python -m hierspark``."""

from hierspark.cli.main import main

main()
