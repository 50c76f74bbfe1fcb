"""Writes a graph as NumPy code, and a schedule as C."""
