moving_sum:
  args:
    x: tensor[..., n]
    window: {dtype: int, prim_init: true}
  returns:
    y: tensor[..., n - window + 1]
  requires:
    - 1 <= window <= n
  dtype_formats: float64
  scratch:
    running: tensor[n + 1]
  cython: |
    for i in range(n):
        if isnan(x[i]):
            fail("x holds NaN")
        running[i + 1] = running[i] + x[i]
    for i in range(n - window + 1):
        y[i] = running[i + window] - running[i]
  numpy: |
    y = np.stack([x[..., i : i + window].sum(-1) for i in range(n - window + 1)], -1)
  examples:
    - x=tensor[2, 5], window=2
    - x=tensor[6].in_range(0, 1), window=3

polynomial:
  args:
    x: tensor
    coefficients: tuple[int]
    shift: {dtype: number, default: 0}
    mode: {dtype: str, default: plain}
  returns:
    y: tensor
  dtype_formats: int64
  boundscheck: false
  cython: |
    for i in range(len(coefficients)):
        y = y * x + coefficients[i]
    if mode == "shifted":
        y = y + <int64_t>shift

gudermannian:
  args:
    x: tensor
  returns:
    y: tensor
  dtype_formats: float64
  extern:
    gudermannian.h: double gudermannian(double x)
  cython: y = gudermannian(x)
  grad: x.grad = y.grad / np.cosh(x)
