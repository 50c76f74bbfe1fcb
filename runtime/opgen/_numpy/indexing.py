"""."""

getitem = None
