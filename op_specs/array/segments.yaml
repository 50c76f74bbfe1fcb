unsorted_segment_sum: &segments
  doc: |
    For each id below `num_segments`, the sum of the slices that have it; 0 if there are none.

    `segment_ids` has the shape of the input's first axes. Slices with a negative id are dropped,
    and an id that is too large raises IndexError.

    >>> unsorted_segment_sum(np.array([1, 2, 3, 4]), np.array([2, 0, 2, -1]), 3)
    array([2, 0, 4])
  args:
    input_x: tensor
    segment_ids: tensor
    num_segments: {dtype: int, type_cast: tensor}
  returns:
    y: tensor
  requires:
    - segment_ids.shape == input_x.shape[:segment_ids.ndim]
    - num_segments >= 0
  dtype_formats: numeric, index -> numeric
  imports: [segments]
  numpy: y = segments.reduced(ops._segment_sum, input_x, segment_ids, num_segments)
  examples:
    - input_x=tensor[5, 2], segment_ids=[2, 0, 2, -1, 2], num_segments=4
    - input_x=tensor[2, 2], segment_ids=[[1, 0], [1, 1]], num_segments=2

unsorted_segment_prod:
  <<: *segments
  doc: |
    For each id below `num_segments`, the product of the slices that have it; 1 if there are none.

    The ids are as in `unsorted_segment_sum`.

    >>> unsorted_segment_prod(np.array([5, 2, 3, 4]), np.array([2, 0, 2, -1]), 3)
    array([ 2,  1, 15])
  numpy: y = segments.reduced(ops._segment_prod, input_x, segment_ids, num_segments)

unsorted_segment_max:
  <<: *segments
  doc: |
    For each id below `num_segments`, the maximum of the slices that have it.

    The ids are as in `unsorted_segment_sum`. Each maximum starts from the dtype's lowest finite
    value, which an empty segment keeps. Ties split the gradient evenly.

    >>> unsorted_segment_max(np.int8([1, 2, 3, 4]), np.array([2, 0, 2, -1]), 3)
    array([   2, -128,    3], dtype=int8)
  dtype_formats: real, index -> real
  imports: [positions, segments]
  numpy: |
    start = segments.limit(input_x.dtype, "min")
    y = segments.reduced(ops._segment_extreme, input_x, segment_ids, num_segments, start, True)
  # A derived gradient would halve at each tie, and so favour the last one.
  grad: &even_split |
    ties = input_x == positions.spread(y, segment_ids)
    counts = ops.unsorted_segment_sum(ties.astype(np.int64), segment_ids, num_segments)
    input_x.grad = np.where(ties, positions.spread(y.grad / np.maximum(counts, 1), segment_ids), 0)

unsorted_segment_min:
  <<: *segments
  doc: |
    For each id below `num_segments`, the minimum of the slices that have it.

    The ids are as in `unsorted_segment_sum`. Each minimum starts from the dtype's highest finite
    value, which an empty segment keeps. Ties split the gradient evenly.

    >>> unsorted_segment_min(np.int8([1, 2, 3, 4]), np.array([2, 0, 2, -1]), 3)
    array([  2, 127,   1], dtype=int8)
  dtype_formats: real, index -> real
  imports: [positions, segments]
  numpy: |
    start = segments.limit(input_x.dtype, "max")
    y = segments.reduced(ops._segment_extreme, input_x, segment_ids, num_segments, start, False)
  grad: *even_split

_segment_sum: &of_rows
  args: &rows
    x: tensor[..., n, m]
    ids: tensor[..., n]
    count: int
  returns:
    y: tensor[..., count, m]
  # Narrower dtypes are cast to these. That saves kernels, and keeps long sums from stalling.
  dtype_formats:
    - int64, int64 -> int64
    - uint64, int64 -> uint64
    - float64, int64 -> float64
    - complex128, int64 -> complex128
  derivatives: 2
  # A loop over one column costs several times as much as its one step.
  formula: |
    for i in range(n):
        if ids[i] >= 0 and m == 1:
            y[ids[i], 0] += x[i, 0]
        elif ids[i] >= 0:
            y[ids[i]] += x[i]
  examples:
    - x=tensor[2, 4, 3], ids=[1, -1, 1, 0], count=3
    - x=tensor[3, 2], ids=[[1, 1, 1], [0, -1, 0]], count=2

_segment_prod:
  <<: *of_rows
  derivatives: 1
  formula: |
    y[:] = 1
    for i in range(n):
        if ids[i] >= 0 and m == 1:
            y[ids[i], 0] *= x[i, 0]
        elif ids[i] >= 0:
            y[ids[i]] *= x[i]

_segment_extreme:
  args: {<<: *rows, start: tensor, largest: bool}
  returns:
    y: tensor[..., count, m]
  dtype_formats:
    - int64, int64, int64 -> int64
    - uint64, int64, uint64 -> uint64
    - float64, int64, float64 -> float64
  non-differentiable: true
  formula: |
    def better(a, b):
        return maximum(a, b) if largest else minimum(a, b)

    y[:] = start
    for i in range(n):
        if ids[i] >= 0 and m == 1:
            y[ids[i], 0] = better(y[ids[i], 0], x[i, 0])
        elif ids[i] >= 0:
            y[ids[i]] = better(y[ids[i]], x[i])
  examples:
    - x=tensor[2, 4, 3], ids=[1, -1, 1, 0], count=3, start=0, largest=True
