"""NumPy's interface for traced values, written in terms of the private ops."""

from . import arithmetic, contraction, indexing, layout, reductions

__all__ = ["arithmetic", "contraction", "indexing", "layout", "reductions"]
