less_equal: &comparison
  doc: |
    `input <= other`, for tensors that broadcast. Integers compare exactly, whatever their dtypes.

    >>> less_equal(np.array([1.0, 2.0, np.nan]), 1)
    array([ True, False, False])
  args:
    input: tensor[...]
    other: tensor[...]
  returns:
    output: tensor[...]
  # The mixed rows keep uint64 from meeting int64 as floats, and let it meet a Python -1.
  dtype_formats:
    - bool
    - real, real -> bool
    - integer, int64 -> bool
    - int64, integer -> bool
  vmap: elementwise
  non-differentiable: true
  numpy: output = np.less_equal(input, other)

not_equal:
  <<: *comparison
  doc: |
    `input != other`, for tensors that broadcast. Integers compare exactly, whatever their dtypes.

    >>> not_equal(np.array([1.0, 2.0, np.nan]), 1)
    array([False,  True,  True])
  dtype_formats:
    - any, any -> bool
    - integer, int64 -> bool
    - int64, integer -> bool
  numpy: output = np.not_equal(input, other)

float_status:
  doc: |
    `[1]` if any element is infinite or NaN, else `[0]`.

    >>> float_status(np.array([1.0, np.inf]))
    array([1.], dtype=float32)
  args:
    x: tensor
  returns:
    output: tensor[1]
  dtype_formats: any -> float32
  non-differentiable: true
  numpy: output = np.reshape(~np.all(np.isfinite(x)), 1)
