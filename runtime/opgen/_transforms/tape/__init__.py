"""The trace of reverse mode, and what it keeps on its tape."""
