"""The derivatives of a formula with indices or loops: programs of the same statements."""
