"""Long expressions that the table of functions refers to."""
