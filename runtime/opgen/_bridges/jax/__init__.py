"""Ops as primitives of JAX. `bridge.py` is the way in."""
