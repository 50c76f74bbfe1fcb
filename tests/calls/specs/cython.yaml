divide:
  args: {a: tensor, b: tensor}
  returns: {ratio: tensor, quotient: tensor, rest: tensor}
  dtype_formats:
    - integer, integer -> float64, integer, integer
    - float32
    - float64
    - uint32, int32 -> float64, int64, int64
  cython: |
    ratio = a / b
    quotient = a // b
    rest = a % b

divide_rows:
  args:
    x: tensor[..., n]
    k: tensor
  returns:
    ratio: tensor[..., n]
    quotient: tensor[..., n]
    rest: tensor[..., n]
    first: tensor
  dtype_formats:
    - int32, int32 -> float64, int32, int32, int32
    - float64
  cython: |
    for i in range(n):
        ratio[i] = quotient[i] = rest[i] = x[i]
        ratio[i] /= k
        quotient[i] //= k
        rest[i] %= k
    first = x[0]
    first //= k
    quotient[0], rest[0] = divmod(x[0], k)

inspect:
  args:
    x: tensor[..., m, n]
  returns:
    facts: tensor[..., 4]
  dtype_formats: any -> int64
  cython: |
    facts[0], facts[1] = m, n
    facts[2] = sizeof(T)
    facts[3] = len(x) * x.shape[1]

positives:
  args:
    x: tensor[..., n]
  returns:
    y: tensor[..., n]
    count: tensor
  dtype_formats: float32 -> float32, int32
  cython: |
    # Strings and comments may say return, fail or T.
    for i in range(n):
        if x[i] != x[i]: fail("a row has NaN: 100% \"bad\", return T é")
        if x[i] < 0:
            return  # keeps the count
        y[count] = x[i]
        count += 1

histogram:
  args:
    x: tensor[..., n]
    bins: int
  returns:
    y: tensor[..., bins]
  scratch:
    counts: int64[bins]
    table: tensor[2, bins]
  dtype_formats: int32
  cython: |
    for i in range(n):
        counts[x[i]] += 1
        table[1, x[i]] += 1
    for i in range(bins):
        y[i] = counts[i] + table[1, i] + table[0, i]

huge_scratch:
  args: {x: tensor, size: int}
  returns: {y: tensor}
  scratch:
    work: tensor[size, size]
  dtype_formats: float32
  cython: y = x

polynomial:
  args:
    x: tensor
    coefficients: tuple[float]
    skip: {dtype: "list[int]", default: None}
    mode: {dtype: str, default: plain}
    negate: {dtype: bool, default: false}
    limit: {dtype: float, default: None}
    steps: {dtype: int, default: 0}
  returns: {y: tensor}
  dtype_formats: float64
  cython: |
    for i in range(len(coefficients)):
        y += coefficients[i] * x**i
    if skip is not None:
        for i in range(len(skip)):
            y -= coefficients[skip[i]] * x ** skip[i]
    if mode == "twice":
        y *= 2
    elif mode not in ("plain", 'bare'):
        fail("unknown mode")
    y += steps
    if negate:
        y = -y
    if limit is not None and y > limit:
        y = limit

extras:
  args:
    x: tensor
    extra:
      dtype: tensor[k]
      default: None
    bias: {dtype: tensor, default: None}
  returns: {y: tensor}
  dtype_formats: float64
  cython: |
    y = x + bias + (100 if bias is None else 0)
    for i in range(k):
        y += extra[i]

argmax_and_max:
  args:
    x: tensor[..., n]
    index_type: {dtype: TypeId, default: int32}
    value_type: {dtype: TypeId, default: None}
  returns: {index: tensor, value: tensor}
  requires: n > 0
  dtype_formats:
    - float32 -> index_type, value_type
    - int64 -> index_type, value_type
  cython: |
    best = 0
    for i in range(n):
        if x[i] > x[best]:
            best = i
    index, value = best, x[best]

complex_parts:
  args:
    x: tensor[..., n]
    z: tensor
    dtype: {dtype: TypeId, default: None}
  returns:
    y: tensor[..., n]
    size: tensor
    same: tensor
  dtype_formats: complex, complex -> complex, float64, dtype
  cython: |
    for i in range(n):
        y[i] = x[i].conjugate() * z + 1j
        y[i] += x[i].real
        y[i] /= z
    size = abs(z) + abs(x[0]) - abs(-x[0]) + abs(-2) - 2
    same = z

rotate:
  args: {z: tensor}
  args_signature: {rw_write: z}
  returns: {z: tensor}
  dtype_formats: complex64
  cython: z *= 1j

logic:
  args:
    x: tensor[..., n]
    values: tensor[..., n]
  returns:
    y: tensor[..., n]
    some: tensor
  dtype_formats: bool, float32 -> bool, bool
  cython: |
    for i in range(n):
        y[i] = values[i] if x[i] else 256 - values[i]
        some += x[i]

slices:
  args:
    x: tensor[..., m, n]
  returns:
    y: tensor[..., m, n]
    ends: tensor[..., 2]
  dtype_formats: float32
  cython: |
    y[:, :] = 7
    y[0, :] = x[m - 1, ::-1]
    y[1, 1:] = x[0, :-1]
    ends[0] = x[1][0]
    ends[1] = x[:, n - 1][m - 1]

mathematics:
  args: {x: tensor}
  returns: {y: tensor}
  cython: |
    e = exp(-fabs(x))
    y = sqrt(e) + M_PI + min(x, 1) + abs(x) + x**2 + (INFINITY if isnan(x) else 0)

extremes:
  args:
    x: tensor[..., n]
  returns: {top: tensor, low: tensor}
  dtype_formats: [float32, float64, int64]
  cython: |
    top = low = x[0]
    for i in range(n):
        top = max(top, x[i])
        low = min(5, min(x[i], 9), low)

bit:
  args: {k: tensor}
  returns: {y: tensor}
  dtype_formats: int32 -> int64
  cython: y = 1 << k

magnitude:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: integer
  cython: y = abs(x)

names:
  args:
    I: tensor
    errno: tensor[..., α]
    gamma: float
    min: int
    np: bool
  returns: {y0: tensor}
  dtype_formats: float64
  cython: y0 = I + errno[α - 1] + gamma + min + np

series:
  args: {count: int}
  returns:
    y: tensor[count]
  dtype_formats: int64
  cython: |
    for i in range(count):
        y[i] = i * i

pick:
  args:
    x: tensor[..., n]
    i: int
  returns: {y: tensor}
  dtype_formats: float32
  boundscheck: false
  cython: |
    if x[0] < 0:
        with gil:
            raise KeyError("not that one")
    y = x[i]

from_c:
  args:
    x: tensor[..., n]
  returns: {y: tensor}
  dtype_formats: float64
  extern:
    mine.h: |
      double sum_of(const double *values, long count)
      double from_library(double)
  cython: y = from_library(sum_of(&x[0], n))
