"""The split-based learner of Wu, Zhang and Honavar."""
