"""Makes ops into JAX primitives. Start reading at `bridge.py`."""
