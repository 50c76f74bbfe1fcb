gate:
  doc: Costly enough that the forward pass stores slopes.
  args:
    x: tensor
    scale: {dtype: float, default: 5e-1, prim_init: true}
  returns:
    y: tensor
  dtype_formats: float64
  labels: {family: gates}
  formula: y = erf(x) * sigmoid(x) + erfc(scale * x)

shares:
  args:
    x: tensor[..., n]
    axis: {dtype: int, default: -1, prim_init: true}
  returns:
    y: tensor[..., n]
  along: axis
  dtype_formats: float64
  formula: y = exp(x) / sum(exp(x))

summary:
  args:
    x: tensor[..., n]
    weight: {dtype: "tensor[..., n]", default: None}
  returns:
    moment: tensor
    low: tensor
  dtype_formats: float64
  formula: |
    moment = sum(x * x * (arange(n) if weight is None else weight))
    low = min(x) + prod(x)
  non-differentiable: false

level:
  args:
    x: tensor[..., n]
  returns:
    y: tensor[..., n]
  dtype_formats: float64
  formula: y = mean(x) ** 2

quantize:
  args:
    x: tensor
  returns:
    y: tensor
  dtype_formats: float64
  formula: y = rint(x)
  grad: x.grad = y.grad * cos(x)

grow:
  args:
    x: tensor
  returns:
    y: tensor
  dtype_formats: float64
  formula: y = exp(x)
  grad: x.grad = y.grad * y

_constant:
  args:
    x: tensor
    width: float
  returns:
    y: tensor
  requires: 0 < width < inf
  dtype_formats: float64
  non-differentiable: true
  formula: y = x / width

damp:
  args:
    x: tensor
    real: float # with this name, the kernel checks the callee's condition
  returns:
    y: tensor
  dtype_formats: float64
  formula: y = x * x * ops._constant(x, real)

split_half:
  args:
    x: tensor
  returns:
    head: tensor
    rest: tensor
  dtype_formats: float32 -> float16, float32
  non-differentiable: true
  formula: |
    head = x
    rest = x - head

accumulate:
  args:
    total: tensor
    x: tensor
    times: number
  args_signature:
    rw_write: total
    rw_read: x
    rw_ref: x
  returns:
    updated: {dtype: tensor, inplace: total}
  dtype_formats: int32
  formula: updated = total + times * x

log_factorial:
  args:
    x: tensor
  returns:
    y: tensor
  dtype_formats: float64
  derivatives: 0
  formula: y = lgamma(x + 1)
