cdist:
  doc: |
    The distance, in the `p`-norm, of each row of `x1` from each row of `x2`.

    `p=0` counts the elements that differ, and `p=inf` takes the largest difference. The axes before
    the last two broadcast. Between equal rows the gradient is 0. Unless `p` is 1 or 2, it takes
    memory for all the differences.

    >>> cdist(np.array([[0.0, 0.0], [3.0, 0.0]]), np.array([[3.0, 4.0]]))
    array([[5.],
           [4.]])
  args:
    x1: tensor[..., m, d]
    x2: tensor[..., n, d]
    p: {dtype: float, default: 2.0, prim_init: true}
  returns:
    output: tensor[..., m, n]
  requires: p >= 0
  dtype_formats: floating
  numpy: |
    distance = ops._distance_without_powers if p in (1, 2) or d == 0 else ops._distance
    output = distance(x1[..., :, None, :], x2[..., None, :, :], p)
  examples:
    - x1=tensor[2, 3, 4], x2=tensor[2, 2, 4]
    - x1=tensor[3, 2], x2=tensor[4, 2], p=1.5
    - x1=tensor[2, 3], x2=tensor[2, 3], p=np.inf

_distance: &distance
  args:
    a: tensor[..., d]
    b: tensor[..., d]
    p: {dtype: float, default: 2.0}
  returns:
    y: tensor
  dtype_formats: float64
  derivatives: 0  # few use them, and they are slow to build
  # An infinite exponent would put NaN into second derivatives.
  formula: |
    gaps, exponent = abs(a - b), 1 if p == inf else p
    total = sum(0 if gaps == 0 else gaps**exponent)
    y = max(gaps) if p == inf else total if p == 0 or total == 0 else total ** (1 / exponent)

_distance_without_powers:
  <<: *distance
  doc: For a `p` of 1 or 2. A row formula computes all its branches, and powers are slow.
  derivatives: 1
  formula: |
    total = sum((a - b) ** 2 if p == 2 else abs(a - b))
    y = sqrt(total) if p == 2 and total != 0 else total

cross:
  doc: |
    The cross products of the 3-vectors along `dim`, which by default is the first axis of size 3.

    >>> cross(np.array([1, 0, 0]), np.array([0, 2, 0]))
    array([0, 0, 2])
  args:
    input: tensor
    other: tensor
    dim: {dtype: int, default: -65530, prim_init: true}
  returns:
    output: tensor
  requires:
    - input.shape == other.shape
    - dim == -65530 or -input.ndim <= dim < input.ndim
    - (3 in input.shape if dim == -65530 else input.shape[dim] == 3)
  dtype_formats: real
  imports: [precision]
  numpy: |
    axis = input.shape.index(3) if dim == -65530 else dim
    a, b = (np.moveaxis(precision.wrapping(x), axis, -1) for x in (input, other))
    output = np.moveaxis(ops._cross_rows(a, b), -1, axis)
  examples:
    - input=tensor[2, 3, 3], other=tensor[2, 3, 3]
    - input=tensor[3, 3], other=tensor[3, 3], dim=-1

_cross_rows:
  args:
    a: tensor[..., 3]
    b: tensor[..., 3]
  returns:
    y: tensor[..., 3]
  dtype_formats: [int64, float64]
  formula: y = cross(a, b)
