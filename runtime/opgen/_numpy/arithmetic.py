"""."""

apply_ufunc = None
