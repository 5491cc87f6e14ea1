"""The hierarchical learners. Each has its binary problems, its calibration and its scorer."""
