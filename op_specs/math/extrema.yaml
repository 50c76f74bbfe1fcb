maximum: &pairwise
  doc: |
    The larger of each pair of elements, or NaN if either is. A tie splits the gradient evenly.

    >>> maximum(np.array([-1.0, 2.0, np.nan]), 0)
    array([ 0.,  2., nan])
  args:
    input: tensor[...]
    other: tensor[...]
  returns:
    output: tensor[...]
  dtype_formats: [bool, real]
  vmap: elementwise
  numpy: output = np.maximum(input, other)

minimum:
  <<: *pairwise
  doc: |
    The smaller of each pair of elements, or NaN if either is. A tie splits the gradient evenly.

    >>> minimum(np.array([-1.0, 2.0, np.nan]), 0)
    array([-1.,  0., nan])
  numpy: output = np.minimum(input, other)

argmax: &position
  doc: |
    The position of the first largest element along an axis. A NaN counts as the largest.

    >>> argmax(np.array([[1, 9, 9], [7, 0, 3]]))
    array([1, 0], dtype=int32)
  args:
    input_x: tensor[..., n]
    axis: &last_axis {dtype: int, default: -1, prim_init: true}
    output_type: &index_type {dtype: TypeId, default: int32, prim_init: true}
  returns:
    output: tensor[...]
  along: axis
  requires:
    - n > 0
    - output_type in ("int32", "int64")
    - n <= 2**31 or output_type == "int64"
  dtype_formats: [real -> output_type, bool -> output_type]
  non-differentiable: true
  numpy: output = np.argmax(input_x, -1)

argmin:
  <<: *position
  doc: |
    The position of the first smallest element along an axis. A NaN counts as the smallest.

    >>> argmin(np.array([[9, 1, 1], [0, 7, 3]]))
    array([1, 0], dtype=int32)
  args:
    x: tensor[..., n]
    axis: *last_axis
    output_type: *index_type
  numpy: output = np.argmin(x, -1)

argmax_with_value: &with_value
  doc: |
    The position of the first largest element along an axis, and that element.

    A NaN counts as the largest. The gradient goes to the element that `index` names.

    >>> argmax_with_value(np.array([[1.0, 9.0], [7.0, 9.0]]))
    (array([1, 0]), array([7., 9.]))
  class: {name: ArgMaxWithValue}
  args:
    input: tensor
    axis: {dtype: int, default: 0, prim_init: true}
    keep_dims: {dtype: bool, default: false, prim_init: true}
  returns:
    index: tensor
    values: tensor
  dtype_formats:
    - real -> int64, real
    - bool -> int64, bool
  requires:
    - -input.ndim <= axis < input.ndim or axis in (0, -1)
  numpy: |
    x = input if input.ndim else input[None]
    index = np.argmax(x, axis, keepdims=True)
    values = np.take_along_axis(x, index, axis)
    if not (keep_dims and input.ndim):
        index, values = np.squeeze(index, axis), np.squeeze(values, axis)
  examples:
    - input=tensor[4, 3]
    - input=tensor[2, 3, 4], axis=-2, keep_dims=True

argmin_with_value:
  <<: *with_value
  doc: |
    The position of the first smallest element along an axis, and that element.

    A NaN counts as the smallest. The gradient goes to the element that `index` names.

    >>> argmin_with_value(np.array([[7.0, 9.0], [1.0, 9.0]]))
    (array([1, 0]), array([1., 9.]))
  class: {name: ArgMinWithValue}
  numpy: |
    x = input if input.ndim else input[None]
    index = np.argmin(x, axis, keepdims=True)
    values = np.take_along_axis(x, index, axis)
    if not (keep_dims and input.ndim):
        index, values = np.squeeze(index, axis), np.squeeze(values, axis)

maximum_grad: &extreme_grad
  doc: |
    The gradients of `maximum(x, y)`, given that of its result. A tie gives half to each side.

    Both are always computed; `grad_x` and `grad_y` are accepted for MindSpore's sake.

    >>> maximum_grad(np.array([1.0, 2.0, 3.0]), np.array(2.0), np.ones(3))
    (array([0. , 0.5, 1. ]), np.float64(1.5))
  args:
    x: tensor[...]
    y: tensor[...]
    grads: tensor[...]
    grad_x: {dtype: bool, default: true, prim_init: true}
    grad_y: {dtype: bool, default: true, prim_init: true}
  returns:
    dx: {dtype: tensor, shape: x.shape}
    dy: {dtype: tensor, shape: y.shape}
  dtype_formats: real
  imports: [sharing]
  numpy: |
    dx = sharing.summed_like(x, sharing.share(grads, x < y, x == y))
    dy = sharing.summed_like(y, sharing.share(grads, y < x, x == y))

minimum_grad:
  <<: *extreme_grad
  doc: |
    The gradients of `minimum(x1, x2)`, given that of its result. A tie gives half to each side.

    Both are always computed; `grad_x` and `grad_y` are accepted for MindSpore's sake.

    >>> minimum_grad(np.array([1.0, 2.0, 3.0]), np.array(2.0), np.ones(3))
    (array([1. , 0.5, 0. ]), np.float64(1.5))
  args:
    x1: tensor[...]
    x2: tensor[...]
    grads: tensor[...]
    grad_x: {dtype: bool, default: true, prim_init: true}
    grad_y: {dtype: bool, default: true, prim_init: true}
  returns:
    y1: {dtype: tensor, shape: x1.shape}
    y2: {dtype: tensor, shape: x2.shape}
  numpy: |
    y1 = sharing.summed_like(x1, sharing.share(grads, x1 > x2, x1 == x2))
    y2 = sharing.summed_like(x2, sharing.share(grads, x2 > x1, x1 == x2))
