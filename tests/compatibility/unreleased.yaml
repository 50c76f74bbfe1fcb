# What was added since the last release, by scripts/record-compatibility additions.
spec language:
  tensors in examples:
    in_range: (self, low, high, dtype=None)
