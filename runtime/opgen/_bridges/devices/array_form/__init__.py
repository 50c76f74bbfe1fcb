"""Runs the array form of a formula with loops: each independent loop is an axis of its values."""
