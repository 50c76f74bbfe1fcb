# Formulas that take each path through the engine.
total:
  args:
    x: tensor[..., n]
  returns:
    y: tensor
  dtype_formats: [floating, int8 -> int64]
  non-differentiable: true
  formula: y = sum(x)

# Three sweeps, a work row, every kind of total, and a value per row on each side.
sweeps:
  args:
    x: tensor[..., n]
    scale: tensor
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
    spread: tensor
  along: axis
  dtype_formats: [float16, float32, float64]
  non-differentiable: true
  formula: |
    e = exp(x - max(x))
    y = scale * e / sum(e) + arange(n) / n
    spread = (max(x) - min(x)) * prod(1 + e / n) + scale

# Its backward kernel sums gradients over rows, along them, or not at all.
weighted:
  args:
    x: tensor[..., n]
    w: tensor[..., n]
    s: tensor
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
    total: tensor
  along: axis
  dtype_formats: [float16, bfloat16, float32]
  formula: |
    y = x * w + s
    total = s * sum(x * w)

tail_sum:
  args:
    x: tensor[..., n]
    s: tensor
  returns:
    y: tensor
  dtype_formats: float32
  formula: y = sum(x * s if arange(n) >= n - 2 else 0)

last_nonzero_formula:
  <<: &last_nonzero
    args:
      x: tensor[..., n]
    returns:
      y: tensor
    dtype_formats: int8 -> int64
  formula: y = max(arange(n) if x != 0 else -1)
last_nonzero_cython:
  <<: *last_nonzero
  cython: |
    for i in range(n):
        if x[i] != 0:
            y = i

swap:
  args: {a: tensor, b: tensor}
  returns: {c: tensor, d: tensor}
  dtype_formats: float32
  non-differentiable: true
  formula: |
    c = b
    d = a

# More operands than the engine keeps on its stack.
many:
  args:
    {a: tensor, b: tensor, c: tensor, d: tensor, e: tensor, f: tensor, g: tensor, h: tensor,
     i: tensor, j: tensor, k: tensor, l: tensor, m: tensor, o: tensor, p: tensor, q: tensor}
  returns: {y: tensor}
  dtype_formats: float32
  non-differentiable: true
  formula: y = a + b + c + d + e + f + g + h + i + j + k + l + m + o + p + q

reverse:
  args:
    x: tensor[..., n]
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
  along: axis
  dtype_formats: [float32, complex]
  cython: |
    for i in range(n):
        y[i] = x[n - 1 - i]

matmul:
  args:
    a: tensor[..., m, k]
    b: tensor[..., k, n]
  returns:
    c: tensor[..., m, n]
  dtype_formats: [float32, float64]
  cython: |
    for i in range(m):
        for j in range(n):
            for p in range(k):
                c[i, j] += a[i, p] * b[p, j]
  numpy: c = a @ b

pick_or_fail:
  args:
    x: tensor[..., n]
    i: int
    room: {dtype: int, default: 1}
  returns:
    y: tensor
  scratch:
    work: tensor[room]
  dtype_formats: float32
  cython: |
    if i >= n:
        fail("too high")
    if i < 0:
        with gil:
            raise KeyError("too low")
    y = x[i]

# Ends early only if another thread sets the flag meanwhile.
await_flag:
  args:
    flags: tensor[2]
  args_signature: {rw_write: flags}
  returns:
    flags: tensor
  dtype_formats: int32
  extern:
    unistd.h: int usleep(unsigned)
  cython: |
    flags[0] = 1
    for _ in range(20000):
        if flags[1]:
            return
        usleep(1000)
    fail("no other thread ran")
