"""Writes the values of the summary ops as TensorBoard events."""
