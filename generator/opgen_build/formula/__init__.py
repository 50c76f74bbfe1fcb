"""The formula compiler: text, to a typed graph, to NumPy and C."""
