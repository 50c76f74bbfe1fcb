zeros_like:
  doc: |
    Zeros, with the shape and dtype of a tensor.

    >>> zeros_like(np.array([4, 5]))
    array([0, 0])
  args:
    x: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: any
  numpy: y = np.zeros_like(x)

ones_like:
  doc: |
    Ones, with the shape and dtype of a tensor.

    >>> ones_like(np.array([4, 5]))
    array([1, 1])
  args:
    x: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: any
  numpy: y = np.ones_like(x)

fill_v2:
  doc: |
    A tensor of the given shape that holds `value` everywhere, in its dtype.

    >>> fill_v2((1, 3), np.float32(2))
    array([[2., 2., 2.]], dtype=float32)
  args:
    shape: {dtype: "tuple[int]", type_cast: tensor}
    value: tensor
  returns:
    y: tensor
  requires:
    - all(size >= 0 for size in shape)
    - value.shape in ((), (1,))
  dtype_formats: any
  numpy: y = ops.broadcast_to(value.reshape(()), shape).copy()
  examples:
    - shape=(2, 3), value=tensor[()]

range:
  doc: |
    The numbers from `start` up to but without `end`, `step` apart.

    The result is float32 if any of the three is a float, and int64 otherwise. It is an error if
    `step` leads away from `end`, or if there would be more than `maxlen` numbers.

    Floats are counted in float32, as in MindSpore. Where `end` is a whole number of steps away,
    rounding decides whether it is left out, so the length may differ by one from `np.arange`'s.

    >>> range(5, 0, -2), range(0, 1, 0.25)
    (array([5, 3, 1]), array([0.  , 0.25, 0.5 , 0.75], dtype=float32))
  args:
    start: {dtype: number, type_cast: tensor}
    end: {dtype: number, type_cast: tensor}
    step: {dtype: number, type_cast: tensor}
    maxlen: {dtype: int, default: 1000000, prim_init: true}
  returns:
    output:
      dtype: tensor
      shape: (ranges.length(start, end, step),)
      result_type: np.int64 if ranges.are_whole(start, end, step) else np.float32
  requires:
    - all(abs(value) < inf for value in (start, end, step))
    - step != 0
    - (start <= end if step > 0 else start >= end)
    - (end - start) / step <= maxlen
  imports: [ranges]
  numpy: |
    output = start + step * np.arange(ranges.length(start, end, step))
    if not ranges.are_whole(start, end, step):
        output = output.astype(np.float32)
  examples:
    - start=5, end=-2, step=-2
    - start=0.5, end=2, step=0.2

one_hot:
  doc: |
    Turns each index into `depth` values: `on_value` at that index and `off_value` elsewhere.

    They lie along `axis` of the result. An index outside [0, depth) gives only off values.

    >>> one_hot(np.array([2, 0, -1]), 3, 1.0, 0.0)
    array([[0., 0., 1.],
           [1., 0., 0.],
           [0., 0., 0.]])
  args:
    indices: tensor
    depth: {dtype: int, type_cast: tensor}
    on_value: tensor
    off_value: tensor
    axis: {dtype: int, default: -1, prim_init: true}
  returns:
    output: tensor
  requires:
    - depth >= 0
    - on_value.shape in ((), (1,))
    - off_value.shape in ((), (1,))
    - -indices.ndim - 1 <= axis <= indices.ndim
  dtype_formats: index, any, any -> any
  numpy: |
    hits = np.moveaxis(indices[..., None] == ops._arange(depth), -1, axis)
    output = np.where(hits, on_value, off_value)
  examples:
    - indices=[[2, 0], [-1, 3]], depth=3, on_value=tensor[()], off_value=tensor[()], axis=1
    - indices=[1, 1, 0], depth=2, on_value=tensor[()], off_value=tensor[()]

select:
  doc: |
    `input` where the condition holds and `other` elsewhere. All three broadcast.

    >>> select(np.array([True, False]), np.array([1, 2]), -1)
    array([ 1, -1])
  args:
    condition: tensor[...]
    input: tensor[...]
    other: tensor[...]
  returns:
    output: tensor[...]
  dtype_formats: bool, any, any -> any
  numpy: output = np.where(condition, input, other)

masked_fill:
  doc: |
    A copy of a tensor with one value wherever the mask is true. The tensor and the mask broadcast.

    >>> masked_fill(np.array([1.0, 2.0, 3.0]), np.array([False, True, False]), -np.inf)
    array([  1., -inf,   3.])
  args:
    input_x: tensor[...]
    mask: tensor[...]
    value: tensor[...]
  returns:
    output: tensor[...]
  requires: value.ndim == 0
  dtype_formats: any, bool, any -> any
  numpy: output = np.where(mask, value, input_x)
  examples:
    - input_x=tensor[2, 3], mask=[True, False, True], value=tensor[()]
    - input_x=tensor[3], mask=[[True], [False]], value=tensor[()]
