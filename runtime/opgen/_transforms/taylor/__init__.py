"""Taylor mode: each value carries a power series. Start reading at `transform.py`."""
