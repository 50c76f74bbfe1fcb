reduce_sum:
  doc: |
    The sum over the given axes. No axes means all of them, or none with `skip_mode`.

    The dtype stays, so integers wrap around. Floats are added up in double precision.

    >>> reduce_sum(np.array([[1, 2], [3, 4]], "int32"), axis=0)
    array([4, 6], dtype=int32)
  args:
    x: tensor
    axis: &axes
      dtype: tuple[int]
      default: ()
      type_cast: int, tensor
    keep_dims: &flag {dtype: bool, default: false, prim_init: true}
    skip_mode: *flag
  returns:
    output: tensor
  dtype_formats: any
  imports: [precision]
  numpy: |
    axes = () if skip_mode and not axis else precision.axes(x, axis)
    output = np.sum(x, axes, precision.wide(x.dtype), keepdims=keep_dims)
  examples:
    - x=tensor[2, 3]
    - x=tensor[2, 3, 4], axis=(0, -1), keep_dims=True
    - x=tensor[2, 3], skip_mode=True

reduce_prod: &reduction
  doc: |
    The product over the given axes. No axes means all of them.

    The dtype stays, so integers wrap around. Floats are multiplied in double precision.

    >>> reduce_prod(np.array([[1, 2], [3, 4]]), axis=1)
    array([ 2, 12])
  args:
    x: tensor
    axis: *axes
    keep_dims: *flag
  returns:
    output: tensor
  dtype_formats: any
  imports: [precision]
  numpy: output = np.prod(x, precision.axes(x, axis), precision.wide(x.dtype), keepdims=keep_dims)
  examples:
    - x=tensor[2, 3]
    - x=tensor[3, 2], axis=0
    - x=tensor[2, 3, 2], axis=(0, -1), keep_dims=True

reduce_mean:
  <<: *reduction
  doc: |
    The mean over the given axes. No axes means all of them.

    A mean of integers is an integer, rounded toward zero. Bools give float64.

    >>> reduce_mean(np.array([[1, 2], [-3, -4]]), axis=1)
    array([ 1, -3])
  dtype_formats: [numeric, bool -> float64]
  numpy: |
    axes = precision.axes(x, axis)
    if x.dtype.kind in "iu":
        output = precision.integer_mean(x, axes, keep_dims)
    else:
        output = np.mean(x, axes, np.promote_types(x.dtype, "float64"), keepdims=keep_dims)

reduce_max: &extreme
  <<: *reduction
  doc: |
    The largest element over the given axes, or NaN if there is one. No axes means all of them.

    Equal elements share the gradient evenly.

    >>> reduce_max(np.array([[1, 5], [7, 3]]), axis=1, keep_dims=True)
    array([[5],
           [7]])
  dtype_formats: [bool, real]
  numpy: output = np.max(x, precision.axes(x, axis), keepdims=keep_dims)

reduce_min:
  <<: *extreme
  doc: |
    The smallest element over the given axes, or NaN if there is one. No axes means all of them.

    Equal elements share the gradient evenly.

    >>> reduce_min(np.array([[1, 5], [7, 3]]), axis=0)
    array([1, 3])
  numpy: output = np.min(x, precision.axes(x, axis), keepdims=keep_dims)

reduce_any: &logical
  <<: *reduction
  doc: |
    Whether any element over the given axes is nonzero. No axes means all of them.

    >>> reduce_any(np.array([[True, False], [False, False]]), axis=1)
    array([ True, False])
  dtype_formats: any -> bool
  non-differentiable: true
  numpy: output = np.any(x, precision.axes(x, axis), keepdims=keep_dims)

reduce_all:
  <<: *logical
  doc: |
    Whether every element over the given axes is nonzero. No axes, or None, means all of them.

    >>> reduce_all(np.array([[True, False], [True, True]]), axis=1)
    array([False,  True])
  args:
    input: tensor
    axis: {<<: *axes, default: None}
    keep_dims: *flag
  numpy: output = np.all(input, precision.axes(input, axis), keepdims=keep_dims)
  examples:
    - input=tensor[2, 3]
    - input=tensor[2, 3, 2], axis=(0, -1), keep_dims=True
