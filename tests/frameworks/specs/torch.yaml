shifted:
  args:
    x: tensor[..., n]
    bias: {dtype: "tensor[..., n]", default: None}
    axis: {dtype: int, default: -1, prim_init: true}
  returns:
    y: tensor[..., n]
    total: tensor[...]
  along: axis
  dtype_formats: [float32, float64]
  formula: |
    y = sin(x + bias if bias is not None else x) * mean(x)
    total = sum(x * x)
running_sum:
  args:
    x: tensor[..., n]
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
  along: axis
  dtype_formats: [float64]
  cython: |
    cdef T total = 0
    for i in range(n):
        total += x[i]
        y[i] = total
  grad: x.grad = np.cumsum(y.grad[..., ::-1], axis=-1)[..., ::-1]
pooled:
  args:
    x: tensor[..., n]
    width: int
  returns:
    y: tensor[..., n // width]
  requires: [1 <= width <= n]
  dtype_formats: [float64]
  cython: |
    for i in range(n // width * width):
        y[i // width] += x[i]
counted_exp:
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: [float64]
  imports: [notes]
  numpy: |
    notes.seen.append(x)
    y = np.exp(x)
    notes.addresses.append(y.ctypes.data)
  vmap: elementwise
  grad: |
    notes.seen.append(x)
    x.grad = y.grad * y
product:
  args:
    factors: tuple[tensor]
    scale: tensor
  returns:
    y: tensor
  numpy: y = factors[0] * factors[1] * scale
  grad: factors.grad = (y.grad * factors[1] * scale, y.grad * factors[0] * scale)
table:
  args:
    n: int
  returns:
    y: tensor
    twin: tensor
    missing: tensor
    count: int
  imports: [notes]
  numpy: y, twin, missing, count = notes.TABLE[:n], notes.TABLE, None, n
remember:
  args:
    x: tensor
    value: any
  returns:
    y: tensor
  imports: [notes]
  numpy: |
    notes.seen.append(value)
    y = x
accumulate:
  args:
    total: tensor
    x: tensor
  args_signature: {rw_write: total}
  returns:
    total: tensor
    square: tensor
  dtype_formats: [float64]
  formula: |
    square = x * x
    total = total + x * x
dropout: &dropout
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
    mask: {dtype: tensor, shape: x.shape}
  dtype_formats: [float64]
  labels: {side_effect_hidden: true}
  numpy: |
    mask = np.random.default_rng().random(x.shape) < 0.5
    y = x * mask
  vmap: elementwise
dropout_with_grad:
  <<: *dropout
  grad: x.grad = y.grad * mask
log_call:
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: [float64]
  labels: {side_effect_io: true}
  non-differentiable: true
  imports: [notes]
  numpy: |
    notes.seen.append(float(x))
    y = x
per_element:
  args:
    x: tensor
  returns:
    y: tensor
  numpy: y = x / np.prod(x.shape)
