"""Makes ops into PyTorch operators. Start reading at `bridge.py`."""
