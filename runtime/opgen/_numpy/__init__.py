"""NumPy's interface for traced values, written in terms of the private ops."""
