"""Loops and branches that transforms can follow. They are Python loops over traced values."""
