softplus_by_hand:
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = log(1 + exp(x))

guarded_log:
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = log(x) if x > 0 else 0

straight_through:
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = rint(x)
  grad: x.grad = y.grad

peak:
  args: {x: "tensor[..., n]"}
  returns: {y: tensor}
  formula: y = max(x)

best_window:
  args: {x: "tensor[..., n]", w: "tensor[..., k]"}
  returns: {y: tensor}
  formula: y = max(x[i:i + k] @ w for i in range(n - k + 1))

guarded_roots:
  args: {x: "tensor[..., n]"}
  returns: {y: "tensor[..., n - 1]"}
  formula: |
    for i in range(n - 1):
        if x[i] > 0:
            y[i] = sqrt(x[i]) * ops.straight_through(x[i + 1])

blur:
  args: {x: "tensor[..., n]", reach: int}
  returns: {y: "tensor[..., n]"}
  formula: |
    for i in range(n):
        y[i] = mean(x[max(i - reach, 0):i + reach + 1] ** 2)

prefix_sum:
  args: {x: "tensor[..., n]", length: tensor}
  returns: {y: tensor}
  dtype_formats: float64, int64 -> float64
  formula: y = sum(x[:length])

causal_product:
  args: {a: "tensor[..., t, t]", v: "tensor[..., t, d]"}
  returns: {y: "tensor[..., t, d]"}
  formula: |
    for i in range(t):
        y[i] = a[i, :i + 1] @ v[:i + 1]

decay:
  args: {x: "tensor[..., n]", rate: tensor}
  returns: {y: "tensor[..., n]"}
  formula: |
    level = 0
    for i in range(n):
        y[i] = level = tanh(rate * level + x[i])

until_full:
  args: {x: "tensor[..., n]", level: tensor}
  returns: {y: tensor}
  formula: |
    for i in range(n):
        if y > level:
            break
        y = y * y / 2 + x[i]

fitted_peak:
  args: {x: "tensor[..., n]", w: "tensor[..., n]"}
  returns: {y: tensor}
  dtype_formats: float32
  formula: y = max(x * w + w * w)

rounded:
  args: {x: tensor, step: float}
  returns: {count: tensor, whole: tensor}
  dtype_formats: float32
  formula: count, whole = floor(x / step), (x / 10 + 12582912.0) - 12582912.0

factors:
  args: {a: tensor, b: tensor}
  returns: {common: tensor, multiple: tensor}
  dtype_formats: int8
  formula: common, multiple = gcd(a, b), lcm(a, b)

root:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: float64
  formula: |
    y = x
    while abs(y * y - x) > 1e-13 * x:
        y = (y + x / y) / 2

packed:
  args: {x: "tensor[..., n]"}
  returns: {y: "tensor[..., n]"}
  formula: |
    count = 0
    for value in x:
        y[count] = value
        count += value > 0

halvings:
  args: {x: tensor}
  returns: {count: tensor}
  dtype_formats: float64 -> int64
  formula: |
    rest = x
    while rest > 1:
        rest /= 2
        count += 1

pick:
  args: {x: "tensor[..., n]", ids: "tensor[..., k]"}
  returns: {y: "tensor[..., k]", counts: "tensor[..., n]"}
  dtype_formats: float64, int64 -> float64, int64
  formula: |
    y = x[ids]
    counts[ids[i]] += 1

third:
  args: {x: "tensor[..., n]"}
  returns: {y: tensor}
  formula: y = x[2]

turn:
  args: {z: tensor, angle: tensor}
  returns: {y: tensor}
  dtype_formats: complex128, float64 -> complex128
  formula: y = z * exp(1j * angle) + abs(z)

same:
  args: {x: tensor}
  returns: {y: tensor, z: tensor}
  formula: y = z = x

accumulate:
  args: {total: "tensor[..., n]", x: "tensor[..., n]"}
  returns:
    total_: {dtype: "tensor[..., n]", inplace: total}
    before: "tensor[..., n]"
  formula: |
    before = total.copy()
    total_ = total + x[::-1]

ragged:
  args: {x: "tensor[..., n]", size: tensor}
  returns: {y: tensor}
  dtype_formats: float64, int64 -> float64
  formula: |
    t = zeros(size)
    t[0] = x[0]
    y = sum(cumsum(t))

traceable:
  args: {x: tensor, ids: tensor}
  returns: {y: tensor}
  numpy: |
    y = np.cumsum(np.sort(x, -1)[..., ::-2], -1)[ids]
    y[0] += ops.softplus_by_hand(np.linalg.solve(x[:2, :2] + 3 * np.eye(2), x[0, :2])).sum()

branching:
  args: {x: tensor}
  returns: {y: {dtype: tensor, shape: x.shape, result_type: x.dtype}}
  numpy: y = x if x.sum() > 0 else -x

compiled:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: float64
  cython: y = 2 * x
