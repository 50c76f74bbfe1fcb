"""Checks specs as a whole, and works out all that the templates lay out."""
