"""The calibrated loss: edge weights, and rows of the cost matrix."""
