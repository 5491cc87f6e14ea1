"""The tables that hierspark stores: nodes, cost matrices and the history."""
