"""What every other layer builds on: dtypes, sizes, declarations and the base of traces."""
