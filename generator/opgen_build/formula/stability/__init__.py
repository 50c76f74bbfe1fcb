"""Replaces what would overflow or cancel with what does not."""
