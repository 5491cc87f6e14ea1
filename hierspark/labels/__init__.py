"""Label sets, label counts, and the marginals that they give each node."""
