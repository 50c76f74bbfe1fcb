"""Decides where a kernel tests for errors, and raises them."""
