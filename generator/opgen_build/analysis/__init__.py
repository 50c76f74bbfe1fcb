"""Checks specs as a whole, and makes every decision that the templates need."""
