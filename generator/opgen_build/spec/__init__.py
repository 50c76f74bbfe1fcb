"""Spec files, read into a frozen model that knows nothing of the generated code."""
