"""Builds the gradients and tangents of a graph, as new nodes in the same graph."""
