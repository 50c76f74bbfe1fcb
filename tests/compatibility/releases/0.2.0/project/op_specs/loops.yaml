weighted_bins:
  args:
    x: tensor[..., n]
    ids: tensor[..., n // 2]
    weights: tuple[float]
  returns:
    y: tensor[..., 3]
  dtype_formats: float64, int64 -> float64
  derivatives: 0
  formula: |
    for i in range(n // 2):
        y[ids[i]] += cumsum(x * abs(x))[i] * weights[i]

wrapped_total:
  args:
    x: tensor[..., n]
  returns:
    total: tensor
  dtype_formats: uint8
  as_python: true
  formula: total = sum(x[i] * i for i in range(n)) // 2

smooth:
  args:
    x: tensor[..., n]
  returns:
    y: tensor[..., n - 2]
  dtype_formats: float64
  derivatives: 2
  formula: y = x[2:] * x[1:-1] - x[:-2] ** 3

recur:
  args:
    x: tensor[..., n]
  returns:
    h: tensor[..., n]
  dtype_formats: float64
  formula: h[t] = x[t] * (1 + h[t - 1] if t > 0 else 1)

halved:
  args:
    x: tensor
  returns:
    y: tensor
  dtype_formats: float64
  derivatives: 0
  formula: |
    y = x * x
    while True:
        if y < 1:
            break
        elif y == inf:
            fail("x is too large")
        y /= 2

gram:
  args:
    a: tensor[..., m, k]
  returns:
    y: tensor[..., m, m]
  dtype_formats: float64
  derivatives: 0
  formula: y = a @ a.T

turn:
  args:
    z: tensor[..., n]
  returns:
    y: tensor[..., n]
  dtype_formats: complex128
  derivatives: 0
  formula: y[i] = z[i] * conj(z[n - 1 - i]) + 1j
