"""Computing the cost matrix of a DataFrame.

`matrix` counts the labels and plans the work on the driver, and `task` computes the costs on the
executors. `long_form` reshapes a finished matrix.
"""
