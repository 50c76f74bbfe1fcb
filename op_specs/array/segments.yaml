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
  numpy: y = segments.reduced(input_x, segment_ids, num_segments, "add")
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
  numpy: y = segments.reduced(input_x, segment_ids, num_segments, "multiply")

unsorted_segment_max:
  <<: *segments
  doc: |
    For each id below `num_segments`, the maximum of the slices that have it.

    The ids are as in `unsorted_segment_sum`. Each maximum starts from the dtype's lowest finite
    value, which an empty segment keeps. Ties split the gradient evenly.

    >>> unsorted_segment_max(np.int8([1, 2, 3, 4]), np.array([2, 0, 2, -1]), 3)
    array([   2, -128,    3], dtype=int8)
  dtype_formats: real, index -> real
  numpy: y = segments.reduced(input_x, segment_ids, num_segments, "maximum")

unsorted_segment_min:
  <<: *segments
  doc: |
    For each id below `num_segments`, the minimum of the slices that have it.

    The ids are as in `unsorted_segment_sum`. Each minimum starts from the dtype's highest finite
    value, which an empty segment keeps. Ties split the gradient evenly.

    >>> unsorted_segment_min(np.int8([1, 2, 3, 4]), np.array([2, 0, 2, -1]), 3)
    array([  2, 127,   1], dtype=int8)
  dtype_formats: real, index -> real
  numpy: y = segments.reduced(input_x, segment_ids, num_segments, "minimum")

_reduce_rows:
  doc: Combines the rows that share an id, with the ufunc of that name.
  args:
    x: tensor[..., n, m]
    ids: tensor[..., n]
    count: int
    ufunc: str
  returns:
    y: tensor[..., count, m]
  dtype_formats: numeric, index -> numeric
  imports: [segments]
  numpy: y = segments.reduce_rows(x, ids, count, ufunc)
  grad: x.grad = segments.gradient(x, ids, y, y.grad, ufunc)
  examples:
    - x=tensor[2, 4, 3], ids=[1, -1, 1, 0], count=3, ufunc="add"
    - x=tensor[3, 2], ids=[[1, 1, 1], [0, -1, 0]], count=2, ufunc="multiply"
