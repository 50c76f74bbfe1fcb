"""Writes graphs, stages and loops as NumPy code, as C, and as text for people to read."""
