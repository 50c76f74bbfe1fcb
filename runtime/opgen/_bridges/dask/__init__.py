"""Ops and functions over the chunks of Dask arrays."""
