"""Turns the C and Cython sources into an extension module."""
