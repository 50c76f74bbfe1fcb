# The four example specs of the design contract.
gelu:                                   # function gelu, class Gelu
  doc: Gaussian error linear unit, tanh approximation.
  args:
    x: tensor                           # short for {dtype: tensor}
  returns:
    y: tensor
  formula: y = 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))

rms_norm:
  args:
    x: tensor[..., n]
    weight: tensor[..., n]
    eps: {dtype: float, default: 1e-6, prim_init: true}
  returns:
    y: tensor[..., n]
  dtype_formats: [float32, float64]
  formula: y = x * rsqrt(mean(x * x) + eps) * weight

moving_sum:
  args:
    x: tensor[..., n]
    window: {dtype: int, prim_init: true}
    axis: {dtype: int, default: -1, prim_init: true}
  returns:
    y: tensor[..., n - window + 1]
  along: axis
  requires:
    - 1 <= window <= n
  dtype_formats: [float32, float64, int64]
  cython: |
    cdef T total = 0
    for i in range(n):
        total += x[i]
        if i >= window - 1:
            y[i - window + 1] = total
            total -= x[i - window + 1]

bessel_j0:
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: [float32, float64]
  imports: [scipy.special]
  numpy: y = scipy.special.j0(x)
  vmap: elementwise
  grad: x.grad = -y.grad * scipy.special.j1(x)
