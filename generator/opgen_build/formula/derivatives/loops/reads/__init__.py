"""The adjoints of reads: how cotangents reach the elements that were read."""
