"""The formula compiler: text, to a typed graph and statements, to NumPy and C."""
