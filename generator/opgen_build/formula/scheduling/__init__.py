"""Decides the sweeps and loops of a native kernel, before any code is written."""
