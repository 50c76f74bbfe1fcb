_where:
  args:
    condition: tensor[...]
    a: tensor[...]
    b: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: bool, any, any -> any
  numpy: y = np.where(condition, a, b)
  grad: |
    a.grad = np.where(condition, y.grad, 0)
    b.grad = np.where(condition, 0, y.grad)

_astype:
  args:
    x: tensor[...]
    dtype: TypeId
  returns:
    y: {dtype: "tensor[...]", result_type: dtype}
  numpy: y = x.astype(dtype)
  grad: x.grad = y.grad

_copy:
  args:
    x: tensor[...]
  returns:
    y: {dtype: "tensor[...]", result_type: x.dtype}
  numpy: y = x.copy()
  grad: x.grad = y.grad

_stop_gradient:
  args:
    x: tensor[...]
  returns:
    y: {dtype: "tensor[...]", result_type: x.dtype}
  numpy: y = x.copy()  # a write to the result must not reach what the backward pass reads
  non-differentiable: true

_full_like:
  args:
    x: tensor[...]
    fill: tensor[...]
  returns:
    y: {dtype: "tensor[...]", result_type: fill.dtype}
  numpy: y = np.full(np.broadcast_shapes(x.shape, fill.shape), fill)
  grad: |
    x.grad = 0
    fill.grad = y.grad

_write:
  args:
    target: tensor[...]
    value: tensor[...]
  returns:
    written: {dtype: tensor, inplace: target}
  numpy: written = value

_arange:
  args:
    n: int
  returns:
    y: tensor[n]
  dtype_formats: -> int64
  numpy: y = np.arange(n)

_borrow:
  doc: |
    Each item of x that is not taken gets the values of the first that is, as constants.
    `taken` has the leading dimensions of x.
  args:
    x: tensor
    taken: tensor
  returns:
    y: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  numpy: |
    y = np.array(x)
    if taken.size:
        y[~taken] = x[np.unravel_index(np.argmax(taken), taken.shape)]
  vmap: batching.borrow
  grad: x.grad = np.where(taken[(..., *[None] * (x.ndim - taken.ndim))], y.grad, 0)
  examples:
    - x=tensor[2, 3], taken=np.array([True, True])
