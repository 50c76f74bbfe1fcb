"""Reads the formula of an op with `as_python`, which keeps none of a formula's liberties."""
