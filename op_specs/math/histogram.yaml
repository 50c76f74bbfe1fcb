histogram_fixed_width:
  doc: |
    Counts all the elements of `x` in `nbins` equal bins, from `range[0]` up to `range[1]`.

    A bin includes its lower edge. Values outside the range count in the first or the last bin,
    and NaN in none. `dtype` can only be "int32".

    >>> histogram_fixed_width(np.array([-9.0, 1.0, 1.5, 3.0]), np.array([0.0, 3.0]), 3)
    array([1, 2, 1], dtype=int32)
  args:
    x: tensor
    range: tensor[2]
    nbins: {dtype: int, prim_init: true}
    dtype: {dtype: str, default: "'int32'", prim_init: true}
  returns:
    y: tensor[nbins]
  requires:
    - nbins > 0
    - dtype == "int32"
  dtype_formats: real, real -> int32
  non-differentiable: true
  numpy: y = ops._bin_counts(x.ravel(), range[0], range[1], nbins)
  examples:
    - x=tensor[3, 4], range=[0, 2], nbins=3

_bin_counts:
  args:
    x: tensor[..., n]
    low: tensor
    high: tensor
    bins: int
  returns:
    counts: tensor[..., bins]
  requires: bins > 0
  dtype_formats: float64, float64, float64 -> int64
  non-differentiable: true
  # Multiplying before dividing keeps a whole number on an edge in its bin.
  formula: |
    if not 0 < high - low < inf:
        fail("range must be finite, and rise")
    for value in x:
        if not isnan(value):
            counts[int(clip((value - low) * bins / (high - low), 0, bins - 1))] += 1
  examples:
    - x=tensor[2, 9], low=-1, high=1, bins=3
