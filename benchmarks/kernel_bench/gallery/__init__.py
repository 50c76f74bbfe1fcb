"""Formulas with indices and loops: the ops of examples/gallery."""
