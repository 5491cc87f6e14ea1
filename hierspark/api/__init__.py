"""The Python functions that `hierspark` exports: one module for each step."""
