"""A classifier for each node given its parents, for label sets and DAGs.

`problems` groups the nodes by their parents, and poses a binary problem for each node.
`calibration` turns a classifier's margin into P(node | parents), and `scorer` multiplies those
down the taxonomy.
"""
