"""Ops as operators of PyTorch. `bridge.py` is the way in."""
