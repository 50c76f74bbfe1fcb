# Axes count from the end, and are in order.

_sum:
  args:
    x: tensor
    axes: tuple[int]
    keepdims: bool
    dtype: TypeId
  returns:
    y:
      dtype: tensor
      shape: shapes.reduced(x.shape, axes, keepdims)
      result_type: dtype
  imports: [precision, shapes]
  # NumPy sums pairwise only along memory, and vmap can turn any axis across it.
  numpy: |
    along_memory = x.flags.c_contiguous and axes == tuple(range(-len(axes), 0))
    total = dtype if dtype.itemsize > 2 and along_memory else precision.wide(dtype)
    y = np.add.reduce(x, axes, total, keepdims=keepdims)
    y = y if total is dtype else y.astype(dtype)
  vmap: batching.sum_
  grad: x.grad = y.grad if keepdims or len(axes) == x.ndim else np.expand_dims(y.grad, axes)
  examples:
    - x=tensor[2, 3, 4], axes=(-3, -1), keepdims=False, dtype=float
    - x=tensor[2, 3], axes=(-1,), keepdims=True, dtype=float

_prod: &reduction
  args:
    x: tensor
    axes: tuple[int]
    keepdims: bool
  returns:
    y:
      dtype: tensor
      shape: shapes.reduced(x.shape, axes, keepdims)
      result_type: x.dtype
  imports: [shapes, slopes]
  numpy: y = np.multiply.reduce(x, axes, x.dtype, keepdims=keepdims)
  vmap: batching.prod
  grad: x.grad = slopes.through_rows(slopes.row_product, x, y.grad, axes)
  examples:
    - x=tensor[2, 3, 4], axes=(-3, -1), keepdims=False
    - x=tensor[2, 3], axes=(-1,), keepdims=True

_max: &extreme
  <<: *reduction
  requires: all(x.shape[axis] > 0 for axis in axes)
  numpy: y = np.maximum.reduce(x, axes, keepdims=keepdims)
  vmap: batching.max_
  grad: x.grad = slopes.through_extremes(x, y.grad, axes, 1)

_min:
  <<: *extreme
  numpy: y = np.minimum.reduce(x, axes, keepdims=keepdims)
  vmap: batching.min_
  grad: x.grad = slopes.through_extremes(x, y.grad, axes, -1)

# The three above have NumPy's values, and the gradients of these formulas.
_row_prod: &of_a_row
  args:
    x: tensor[..., n]
  returns:
    y: tensor[...]
  dtype_formats: float64  # it is slow to build
  formula: y = prod(x)

_row_extreme:
  <<: *of_a_row
  doc: The maximum for a sign of 1, and the minimum for -1.
  args:
    x: tensor[..., n]
    sign: {dtype: float, default: 1}
  dtype_formats: floating
  formula: y = sign * max(sign * x)

_argmax: &position
  args:
    x: tensor[..., n]
  returns:
    y: {dtype: "tensor[...]", result_type: np.intp}
  requires: n > 0
  numpy: y = np.argmax(x, -1)
  non-differentiable: true

_argmin:
  <<: *position
  numpy: y = np.argmin(x, -1)

_nanargmax:
  <<: *position
  numpy: y = np.nanargmax(x, -1)

_nanargmin:
  <<: *position
  numpy: y = np.nanargmin(x, -1)

_argsort:
  args:
    x: tensor[..., n]
  returns:
    y: {dtype: "tensor[..., n]", result_type: np.intp}
  numpy: y = np.argsort(x, -1, stable=True)
  non-differentiable: true

_cumsum: &running
  args:
    x: tensor[..., n]
  returns:
    y: {dtype: "tensor[..., n]", result_type: x.dtype}
  imports: [slopes]
  numpy: y = np.cumsum(x, -1, x.dtype)
  grad: x.grad = ops._cumsum(slopes.wide(y.grad[..., ::-1]))[..., ::-1]

_cumprod:
  <<: *running
  numpy: y = np.cumprod(x, -1, x.dtype)
  grad: x.grad = slopes.through_cumprod(slopes.wide(x), y.grad)

_matmul:
  args:
    a: tensor[..., m, k]
    b: tensor[..., k, n]
  returns:
    y:
      dtype: tensor[..., m, n]
      result_type: np.result_type(a.dtype, b.dtype)
  imports: [math, precision, slopes]
  # Beside one matrix, a stack of them is a single tall one: one product, and no sum afterwards.
  numpy: |
    if b.ndim == 2 < a.ndim:
        tall = a.reshape(math.prod(a.shape[:-1]), k)
        y = precision.in_blocks(tall, b).reshape(*a.shape[:-1], n)
    else:
        y = precision.in_blocks(a, b)
  grad: |
    a.grad = slopes.summed_products(y.grad.mT, b.mT) if a.ndim == 2 else ops._matmul(y.grad, b.mT)
    b.grad = slopes.summed_products(a, y.grad) if b.ndim == 2 else ops._matmul(a.mT, y.grad)
