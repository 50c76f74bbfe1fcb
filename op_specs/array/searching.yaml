# The sizes of these results depend on values, so the items of a batch would not stack.

non_zero:
  doc: |
    The coordinates of the elements that are not zero, a row for each, in row-major order.

    >>> non_zero(np.array([[0, 7], [3, 0]]))
    array([[0, 1],
           [1, 0]])
  args:
    input: tensor
  returns:
    output:
      dtype: tensor
      shape: (None, input.ndim)
  requires: input.ndim > 0
  dtype_formats: any -> int64
  numpy: output = np.argwhere(input != 0)
  vmap: unsupported
  non-differentiable: true
  examples:
    - input=[[0, 1, 1], [1, 0, 0]]

unique:
  doc: |
    The distinct values of a vector in order of first appearance, and each element's index in them.

    The indices are int64 for an int64 vector and int32 otherwise. NaNs differ from each other.
    The gradient of a value goes to its first appearance.

    >>> unique(np.array([5, 2, 5, 9]))
    (array([5, 2, 9]), array([0, 1, 0, 2]))
  args:
    input_x: tensor[n]
  returns:
    y: tensor
    idx: tensor[n]
  dtype_formats:
    - int64 -> int64, int64
    - any -> any, int32
  numpy: |
    first = ops._first_equal(input_x)
    is_new = first == ops._arange(n)
    y, idx = input_x[is_new], (np.cumsum(is_new) - 1)[first]
  vmap: unsupported

_first_equal:
  doc: For each element, the position of the first that equals it.
  args:
    x: tensor[n]
  returns:
    y: tensor[n]
  dtype_formats: any -> int64
  numpy: |
    # bfloat16 does not sort NaNs.
    groups = np.unique_all(x.astype(np.float32) if x.dtype.name == "bfloat16" else x)
    y = groups.indices[groups.inverse_indices]
  vmap: unsupported
  non-differentiable: true

unique_consecutive:
  doc: |
    The first of each run of equal elements, or of equal slices along `dim` if that is given.

    Also gives each element's or slice's index in the result, and the length of each run. These two
    are empty unless asked for. Without `dim` the result is flat, and the indices have the input's
    shape. The gradient of a run goes to its first member.

    >>> unique_consecutive(np.array([5, 5, 2, 5]), return_inverse=True, return_counts=True)
    (array([5, 2, 5]), array([0, 0, 1, 2]), array([2, 1, 1]))
  args:
    input: tensor
    return_inverse: {dtype: bool, default: false, prim_init: true}
    return_counts: {dtype: bool, default: false, prim_init: true}
    dim: {dtype: int, default: None, prim_init: true}
  returns:
    output: tensor
    inverse_indices: tensor
    counts: tensor
  requires: dim is None or -input.ndim <= dim < input.ndim
  dtype_formats: any -> any, int64, int64
  numpy: |
    items = input.ravel() if dim is None else np.moveaxis(input, dim, 0)
    differs = np.any(items != np.roll(items, 1, 0), tuple(range(1, items.ndim)))
    is_new = differs | (ops._arange(items.shape[0]) == 0)
    starts, runs = np.flatnonzero(is_new), np.cumsum(is_new) - 1
    output = np.take(input, starts, dim)
    inverse_indices, counts = np.zeros((2, 0), np.int64)
    if return_inverse:
        inverse_indices = runs.reshape(input.shape) if dim is None else runs
    if return_counts:
        counts = ops.unsorted_segment_sum(np.ones_like(runs), runs, starts.shape[0])
  vmap: unsupported
  examples:
    - input=tensor[2, 3], return_inverse=True
    - input=tensor[2, 3], return_inverse=True, return_counts=True, dim=-1
