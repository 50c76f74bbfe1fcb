standard_normal: &from_a_shape
  doc: |
    Draws from the normal distribution with mean 0 and variance 1.

    If both seeds are 0, every call draws afresh; any other pair gives the same values each time.
    There is no tensor to map, so the items of a `vmap` share one draw. For a draw each, put the
    batch size in `shape`, outside the `vmap`.

    >>> standard_normal((2, 3)).shape
    (2, 3)
    >>> np.array_equal(standard_normal((4,), seed=7), standard_normal((4,), seed=7))
    True
  args:
    shape: &shape
      dtype: tuple[int]
      type_cast: int, tensor
    seed: &seed {dtype: int, default: 0, prim_init: true}
    seed2: *seed
    dtype: {dtype: TypeId, default: float32, prim_init: true}
  returns:
    output: {dtype: tensor, shape: shape}
  requires:
    - seed >= 0 and seed2 >= 0
    - dtype in ("float32", "float64", "float16", "bfloat16")
  dtype_formats: -> dtype
  labels: &random
    side_effect_hidden: true
  non-differentiable: true
  imports: [draws]
  numpy: output = draws.generator(seed, seed2).standard_normal(shape, draws.native(dtype))
  examples:
    - shape=(2, 3), seed=1
    - shape=(), seed2=1, dtype="float64"

uniform_real:
  <<: *from_a_shape
  doc: |
    Draws evenly from 0 up to, but never reaching, 1.

    If both seeds are 0, every call draws afresh; any other pair gives the same values each time.
    There is no tensor to map, so the items of a `vmap` share one draw. For a draw each, put the
    batch size in `shape`, outside the `vmap`.

    >>> x = uniform_real((1000,), seed=7)
    >>> print(x.dtype, 0 <= x.min() < x.max() < 1)
    float32 True
  numpy: |
    output = draws.generator(seed, seed2).random(shape, draws.native(dtype))
    if dtype.itemsize == 2:  # rounding to nearest could give 1
        steps = 2**11 if dtype == "float16" else 2**8
        output = np.floor(output * steps) / steps

uniform_int:
  doc: |
    Draws integers evenly from `minval` up to, but not including, `maxval`.

    The bounds are scalars, or arrays that broadcast; their shape then follows `shape` in the result.
    If both seeds are 0, every call draws afresh; any other pair gives the same values each time.
    When `vmap` maps a bound, the items get independent draws, and a seed fixes the whole batch.

    >>> dice = uniform_int((1000,), np.int32(1), np.int32(7), seed=7)
    >>> np.unique(dice)
    array([1, 2, 3, 4, 5, 6], dtype=int32)
  args:
    shape: *shape
    minval: tensor[...]
    maxval: tensor[...]
    seed: *seed
    seed2: *seed
  returns:
    output:
      dtype: tensor
      shape: shape + np.broadcast_shapes(minval.shape, maxval.shape)
  requires:
    - seed >= 0 and seed2 >= 0
  dtype_formats: integer
  labels: *random
  non-differentiable: true
  imports: [draws]
  numpy: |
    if np.any(minval >= maxval):
        raise ValueError("'minval' must be less than 'maxval'")
    size = shape + np.broadcast_shapes(minval.shape, maxval.shape)
    output = draws.generator(seed, seed2).integers(minval, maxval, size, minval.dtype)
  vmap: draws.uniform_int
  examples:
    - shape=(2, 3), minval=1, maxval=[7, 100], seed=1

random_poisson:
  doc: |
    Draws `shape` counts from the Poisson distribution of each rate: `shape + rate.shape` in all.

    If both seeds are 0, every call draws afresh; any other pair gives the same values each time.
    When `vmap` maps `rate`, the items get independent draws, and a seed fixes the whole batch.

    >>> counts = random_poisson((10_000,), np.array([0.0, 5.0]), seed=7)
    >>> counts.mean(axis=0).round()
    array([0., 5.])
  args:
    shape: *shape
    rate: tensor
    seed: *seed
    seed2: *seed
    dtype: {dtype: TypeId, default: int64, prim_init: true}
  returns:
    output: {dtype: tensor, shape: shape + rate.shape}
  requires:
    - seed >= 0 and seed2 >= 0
    - dtype not in ("bool", "complex64", "complex128")
  dtype_formats: real -> dtype
  labels: *random
  non-differentiable: true
  imports: [draws]
  numpy: |
    rate = rate.astype("float64")
    if not np.all((rate >= 0) & (rate < 2**62)):
        raise ValueError("'rate' must be at least 0 and less than 2**62")
    output = draws.generator(seed, seed2).poisson(rate, shape + rate.shape)
    if dtype.kind in "iu" and output.max(initial=0) > np.iinfo(dtype).max:
        raise ValueError(f"a count of {output.max()} does not fit in {dtype}")
  vmap: draws.random_poisson
  examples:
    - shape=(2, 3), rate=[1, 20], seed=1
    - shape=(4,), rate=[[3], [0]], seed2=1, dtype="float32"
