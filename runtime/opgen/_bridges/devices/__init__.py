"""Runs an op as the operations of torch or JAX, which they can do on any device."""
