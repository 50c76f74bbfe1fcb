norm:
  doc: Scales each row.
  args:
    x: tensor[..., n]
    weight: tensor[..., n]
    bias:
      dtype: tensor[..., n]
      default: None
    eps: {dtype: float, default: 0.25, prim_init: true}
    axis: {dtype: int, default: -1, prim_init: true}
  returns:
    y: tensor[..., n]
    scale: tensor[...]
  along: axis
  dtype_formats: [float32, float64]
  formula: |
    scale = rsqrt(mean(x * x) + eps)
    y = x * scale * weight + (bias if bias is not None else 0)

blend:
  args: {a: tensor, b: tensor}
  returns: {y: tensor}
  dtype_formats: [bfloat16, float32, float64]
  formula: y = a * erf(b) + a * a

signed:
  args: {x: tensor, s: float}
  returns: {y: tensor}
  dtype_formats: float64
  formula: y = copysign(x, s)

running:
  args:
    x: tensor[..., n]
    steps:
      dtype: tuple[int]
      default: (1,)
  returns:
    y: tensor[..., n]
    count: tensor[...]
  dtype_formats: float64 -> float64, int64
  cython: |
    cdef double total = 0
    for i in range(n):
        if x[i] > 100:
            fail("too large ✗")
        if x[i] < -100:
            with gil:
                raise KeyError("too small")
        total += x[i] * x[i] * steps[0]
        y[i] = total
        count += x[i] > 0
  grad: x.grad = 2 * steps[0] * x * np.cumsum(y.grad[..., ::-1], -1)[..., ::-1]

crossed:
  args: {x: "tensor[..., 3]"}
  returns: {y: "tensor[..., 3]"}
  dtype_formats: float64
  cython: y[0], y[1], y[2] = x[0] * x[1], x[1] * x[1], x[2]
  grad: |
    a, b, c = np.moveaxis(y.grad, -1, 0)
    x.grad = np.stack([a * x[..., 1], a * x[..., 0] + 2 * b * x[..., 1], c], -1)

no_rule:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: float64
  cython: y = x * 0.5
  vmap: unsupported

blend_numpy:
  args: {a: "tensor[...]", b: "tensor[...]"}
  returns: {y: "tensor[...]"}
  dtype_formats: [bfloat16, float32, float64]
  imports: [scipy.special]
  numpy: y = a * scipy.special.erf(b) + a * a

opaque:
  args: {x: tensor}
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: floating
  numpy: |
    assert type(x) is np.ndarray
    if np.any(x > 100):
        raise ValueError("too large")
    y = np.sin(x)
  vmap: loop
  grad: x.grad = np.asarray(y.grad) * np.cos(np.asarray(x))

options:
  args:
    parts: tuple[tensor]
    mode: str
    negate: bool
    factor: number
    dtype: TypeId
    extra: any
  returns:
    items: tuple[tensor]
    count: int
  numpy: |
    sign = -1 if negate else 1
    items = [(getattr(np, mode)(p) * sign * factor + extra["add"]).astype(dtype) for p in parts]
    count = len(parts)

wrong_shape:
  args: {x: tensor}
  returns:
    y: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  numpy: y = x[1:]

positives:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = x[x > 0]

record:
  args: {x: tensor, log: any}
  returns:
    y: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  labels: {side_effect_io: true}
  vmap: loop
  numpy: |
    log(float(x))
    y = x
