"""Gradients and tangents of a graph, as more of its nodes."""
