"""Translates a `cython` body into Cython that gives Python's results.

Left alone, Cython computes with C's rules and checks nothing. So opgen types the body itself, and
spells out each operation on which the two differ. What it cannot type reaches Cython as written.
"""
