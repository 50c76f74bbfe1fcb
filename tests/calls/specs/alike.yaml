# Each op comes as a formula, a cython body and a numpy body, which must behave alike.
axpy_formula:
  <<: &axpy
    args:
      x: tensor[...]
      y: tensor[...]
      alpha: {dtype: float, default: 1.0, prim_init: true}
    returns:
      z: tensor[...]
    dtype_formats: floating
    non-differentiable: true
  formula: z = alpha * x + y
axpy_cython:
  <<: *axpy
  cython: z = <T>alpha * x + y
axpy_numpy:
  <<: *axpy
  numpy: z = alpha * x + y

shift_formula:
  <<: &shift
    args:
      x: tensor[..., n]
      weight:
        dtype: tensor[..., n]
        default: None
      axis: {dtype: int, default: -1, prim_init: true}
    returns:
      y: tensor[..., n]
      total: tensor[...]
    along: axis
    dtype_formats: [floating, int64]
    non-differentiable: true
  formula: |
    total = sum(x)
    y = (x if weight is None else x * weight) - total
shift_cython:
  <<: *shift
  cython: |
    for i in range(n):
        total += x[i]
    for i in range(n):
        y[i] = (x[i] if weight is None else x[i] * weight[i]) - total
shift_numpy:
  <<: *shift
  numpy: |
    y = (x if weight is None else x * weight) - x.sum(-1, keepdims=True)
    total = x.sum(-1) + np.zeros(y.shape[:-1], y.dtype)

step_formula:
  <<: &step
    args:
      a: tensor[...]
      b: tensor[...]
      g: tensor[...]
      rate: {dtype: float, default: 1.0}
    args_signature:
      rw_write: a, b
    returns:
      a: tensor
      b: tensor
      old: tensor[...]
    requires:
      - rate > 0
    dtype_formats: floating
  formula: |
    old = a
    a = a + rate * g
    b = b - g
step_cython:
  <<: *step
  cython: |
    old = a
    a += rate * g
    b -= g
step_numpy:
  <<: *step
  numpy: |
    old = a.copy()
    a += rate * g
    b = b - g

drain_formula:
  <<: &drain
    args:
      x: tensor[..., n]
      amount: tensor[...]
      axis: {dtype: int, default: -1}
    args_signature:
      dtype_group: (x, amount)
    returns:
      y: {dtype: tensor, inplace: x}
    along: axis
    dtype_formats: [float16, float32, int32]
  formula: y = x - max(x) - amount
drain_cython:
  <<: *drain
  cython: |
    cdef T top = x[0]
    for i in range(n):
        top = max(top, x[i])
    for i in range(n):
        y[i] = x[i] - top - amount
drain_numpy:
  <<: *drain
  numpy: y = x - x.max(-1, keepdims=True) - amount[..., None]

convert_formula:
  <<: &convert
    args:
      x: tensor[...]
      dtype: {dtype: TypeId, default: None}
    returns:
      y: tensor[...]
    dtype_formats:
      - real -> dtype
      - bool -> dtype
    non-differentiable: true
  formula: y = x
convert_cython:
  <<: *convert
  cython: y = x
convert_numpy:
  <<: *convert
  numpy: y = x.copy()

add_number_formula:
  <<: &add_number
    args:
      x: tensor[...]
      k: number
    returns:
      y: tensor[...]
    dtype_formats: [int64, float64]
    non-differentiable: true
  formula: y = x + k
add_number_cython:
  <<: *add_number
  cython: y = <T>(x + k)
add_number_numpy:
  <<: *add_number
  numpy: y = x + k

norm3_formula:
  <<: &norm3
    args:
      x: tensor[..., 3]
      metric: tensor[3]
    returns:
      y: tensor[...]
    dtype_formats: float64
    non-differentiable: true
  formula: y = sum(metric * x * x)
norm3_cython:
  <<: *norm3
  cython: |
    for i in range(3):
        y += metric[i] * x[i] * x[i]
norm3_numpy:
  <<: *norm3
  numpy: y = (metric * x * x).sum(-1)
