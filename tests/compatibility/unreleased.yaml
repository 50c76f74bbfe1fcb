# What was added since the last release, by scripts/record-compatibility additions.
opgen:
  RowTensor:
    __init__: (indices, values, dense_shape)
    astype: (self, dtype)
    dense_shape: present
    dtype: present
    indices: present
    shape: present
    values: present
  SummaryRecord:
    __init__: (log_dir)
    record: (self, step)
  get_num_threads: ()
  grad: (f, argnums=0, has_aux=False, holomorphic=False)
  hessian: (fun, argnums=0, has_aux=False, holomorphic=False)
  jacfwd: (fun, argnums=0, has_aux=False, holomorphic=False)
  jacrev: (fun, argnums=0, has_aux=False, holomorphic=False, allow_int=False)
  jet: (fun, primals, series, factorial_scaled=True)
  to_jax: (op, native=True)
  to_torch: (op, native=True)
  value_and_grad: (fun, argnums=0, has_aux=False, holomorphic=False)
opgen_build:
  op: (function_or_signature, /)
commands:
  opgen show:
    --loops: switch
environment variables: [OMP_NUM_THREADS, OPGEN_GLIBC]
distribution:
  extras: [tensorboard]
spec keys:
  op: [as_python, boundscheck, derivatives]
spec language:
  formula functions: [all, angle, any, argmax, argmin, argsort, array, betaln, bfloat16, bool, bool_,
    complex, complex128, complex64, concatenate, cross, cumprod, cumsum, diff, digamma, dot, einsum, empty,
    empty_like, erfcx, erfinv, eye, fail, flip, float, float16, float32, float64, full, full_like, gamma,
    gammaln, i0e, i1e, imag, int, int16, int32, int64, int8, interp, j0, j1, len, lgamma, linspace, log_ndtr,
    log_softmax, logit, logsumexp, nanmax, nanmean, nanmin, nanstd, nansum, nanvar, ndtr, ndtri, norm,
    ones, ones_like, outer, pad, polygamma, range, real, relu, reshape, roll, searchsorted, silu, softmax,
    sort, stack, std, trace, transpose, tril, triu, uint16, uint32, uint64, uint8, var, xlog1py, xlogy,
    zeros, zeros_like]
  formula methods: [all, any, argmax, argmin, argsort, astype, clip, conj, conjugate, copy, cumprod, cumsum,
    dot, flatten, max, mean, min, prod, ravel, repeat, reshape, round, squeeze, std, sum, swapaxes, trace,
    transpose, var]
  formula functions of modules:
    np: [abs, absolute, acos, acosh, add, all, amax, amin, angle, any, append, arange, arccos, arccosh,
      arcsin, arcsinh, arctan, arctan2, arctanh, argmax, argmin, argsort, around, array, asarray, ascontiguousarray,
      asin, asinh, atan, atan2, atanh, average, bincount, bitwise_and, bitwise_invert, bitwise_left_shift,
      bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor, bool, bool_, cbrt, ceil, clip, column_stack,
      complex128, complex64, concatenate, conj, conjugate, convolve, copy, copysign, correlate, cos, cosh,
      count_nonzero, cov, cross, cumprod, cumsum, deg2rad, degrees, diag, diff, divide, dot, einsum, empty,
      empty_like, equal, exp, exp2, expand_dims, expm1, eye, fabs, fix, flip, float16, float32, float64,
      float_power, floor, floor_divide, fmax, fmin, fmod, full, full_like, gcd, greater, greater_equal,
      heaviside, histogram, hstack, hypot, identity, imag, int16, int32, int64, int8, interp, invert,
      isclose, isfinite, isinf, isnan, isneginf, isposinf, lcm, ldexp, left_shift, less, less_equal, linspace,
      log, log10, log1p, log2, logaddexp, logaddexp2, logical_and, logical_not, logical_or, logical_xor,
      matmul, max, maximum, mean, median, meshgrid, min, minimum, mod, moveaxis, multiply, nan_to_num,
      nanmax, nanmean, nanmedian, nanmin, nanprod, nanstd, nansum, nanvar, ndarray, negative, nextafter,
      not_equal, ones, ones_like, outer, pad, positive, pow, power, prod, ptp, rad2deg, radians, ravel,
      real, reciprocal, remainder, repeat, reshape, right_shift, rint, roll, round, searchsorted, shape,
      sign, signbit, sin, sinc, sinh, sort, spacing, sqrt, square, squeeze, stack, std, subtract, sum,
      swapaxes, tan, tanh, tile, trace, transpose, tril, triu, true_divide, trunc, uint16, uint32, uint64,
      uint8, var, vdot, vstack, where, zeros, zeros_like]
    np.linalg: [cholesky, det, inv, norm, solve]
    math: [acos, acosh, asin, asinh, atan, atan2, atanh, cbrt, ceil, copysign, cos, cosh, degrees, erf,
      erfc, exp, exp2, expm1, fabs, floor, fmod, gamma, gcd, hypot, isfinite, isinf, isnan, lcm, ldexp,
      lgamma, log, log10, log1p, log2, nextafter, pow, prod, radians, sin, sinh, sqrt, tan, tanh, trunc]
  tensors in examples:
    in_range: (self, low, high, dtype=None)
  limits:
    BLOCK_DEPTH: 40
    LOOP_DEPTH: 16
    FORMULA_STATEMENTS: 20000
    LOOP_STATEMENTS: 20000
    DERIVATIVE_GROWTH: 3
    LOOP_DIMENSION: 1099511627776
opgen._abi1:
  REVISION: 2
  FormulaGrad: (backward, wrt, tangents=None, saved=(), with_slopes=None, slopes=(), nonlinear=(), tangent=None,
    unread=None)
  LoopFormula: (*variants, fits=())
  LoopGrad: (*, missing=None, saved=(), without=(), is_written=False, calls_written=False, unread=None,
    **kernels)
  Memory: (data, starts=(0,), size=None)
  Variant: (rows, real='', numpy=None, scalars=None, native=None, checked=None, whole=(), sequences=(),
    dtypes=(), shared=(), arrays=())
  fail: (kind, text, mask, *numbers)
  is_nonzero: (value)
  special: present
  steps: (*ends, together=0, is_reversed=False, mask=True)
kernel table:
  OG_TABLE_VERSION: 2
  og_total:
  - OG_SCALED_PROD = 5
  og_flags:
  - OG_LOOPS = 8
  - OG_OWN_THREADS = 16
  - OG_ACROSS = 32
  og_scaled:
  - double fraction at 0
  - int64_t exponent at 8
  - size 16
  og_tile:
  - int is_segment at 80
  - int (*goes_on)(struct og_watch *) at 88
  - struct og_watch *watch at 96
  - int threads at 104
  - void (*parallel)(void (*)(void *, ptrdiff_t, int), void *, ptrdiff_t, int, struct og_watch *) at 112
  - int (*report)(struct og_watch *, const char *) at 120
  - const char *(*fail)(int is_index, const char *text, int64_t, int64_t, int64_t) at 128
  - void *(*allocate)(void *, size_t size) at 136
  - void (*release)(void *, void *data, size_t size) at 144
opgen_ops:
  BCEWithLogitsLoss:
    __init__: (reduction='mean')
    __call__: (self, input, target, weight=None, posWeight=None, *, out=None)
  binary_cross_entropy_with_logits:
    call: (input, target, weight=None, posWeight=None, reduction='mean', *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  Cdist:
    __init__: (p=2.0)
    __call__: (self, x1, x2, *, out=None)
  cdist:
    call: (x1, x2, p=2.0, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  Cross:
    __init__: (dim=-65530)
    __call__: (self, input, other, *, out=None)
  cross:
    call: (input, other, dim=-65530, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
  cum_prod:
    call: (x, axis, exclusive=False, reverse=False, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
  cum_sum:
    call: (input, axis, exclusive=False, reverse=False, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
  CumProd:
    __init__: (exclusive=False, reverse=False)
    __call__: (self, x, axis, *, out=None)
  CumSum:
    __init__: (exclusive=False, reverse=False)
    __call__: (self, input, axis, *, out=None)
  Digamma:
    __init__: ()
    __call__: (self, x, *, out=None)
  digamma:
    call: (x, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  Erfinv:
    __init__: ()
    __call__: (self, input, *, out=None)
  erfinv:
    call: (input, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  grid_sampler_2d:
    call: (input_x, grid, interpolation_mode='bilinear', padding_mode='zeros', align_corners=False, *,
      out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  GridSampler2D:
    __init__: (interpolation_mode='bilinear', padding_mode='zeros', align_corners=False)
    __call__: (self, input_x, grid, *, out=None)
  group_norm:
    call: (input, num_groups, weight=None, bias=None, eps=1e-05, *, out=None)
    returns: tensor, tensor, tensor
    rows: [float16, bfloat16, float32, float64]
  GroupNorm:
    __init__: ()
    __call__: (self, input, num_groups, weight=None, bias=None, eps=1e-05, *, out=None)
  histogram_fixed_width:
    call: (x, range, nbins, dtype='int32', *, out=None)
    returns: tensor
    rows:
    - int8 int8 int32
    - int16 int16 int32
    - int32
    - int64 int64 int32
    - uint8 uint8 int32
    - uint16 uint16 int32
    - uint32 uint32 int32
    - uint64 uint64 int32
    - float16 float16 int32
    - bfloat16 bfloat16 int32
    - float32 float32 int32
    - float64 float64 int32
  histogram_summary:
    call: (name, value)
    returns: ''
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      bool]
  HistogramFixedWidth:
    __init__: (nbins, dtype='int32')
    __call__: (self, x, range, *, out=None)
  HistogramSummary:
    __init__: ()
    __call__: (self, name, value)
  image_summary:
    call: (name, value)
    returns: ''
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      bool]
  ImageSummary:
    __init__: ()
    __call__: (self, name, value)
  kl_div_loss:
    call: (logits, labels, reduction='mean', *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  KLDivLoss:
    __init__: (reduction='mean')
    __call__: (self, logits, labels, *, out=None)
  Lgamma:
    __init__: ()
    __call__: (self, x, *, out=None)
  lgamma:
    call: (x, *, out=None)
    returns: tensor
    rows:
    - float16
    - bfloat16
    - float32
    - float64
    - int32 float32
  NLLLoss:
    __init__: (reduction='mean', ignore_index=-100)
    __call__: (self, logits, labels, weight, *, out=None)
  nllloss:
    call: (logits, labels, weight, reduction='mean', ignore_index=-100, *, out=None)
    returns: tensor, tensor
    rows:
    - float16 int32 float16 float16 float16
    - float16 int64 float16 float16 float16
    - bfloat16 int32 bfloat16 bfloat16 bfloat16
    - bfloat16 int64 bfloat16 bfloat16 bfloat16
    - float32 int32 float32 float32 float32
    - float32 int64 float32 float32 float32
    - float64 int32 float64 float64 float64
    - float64 int64 float64 float64 float64
  scalar_summary:
    call: (name, value)
    returns: ''
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      bool]
  ScalarSummary:
    __init__: ()
    __call__: (self, name, value)
  smooth_l1_loss:
    call: (prediction, target, beta=1.0, reduction='none', *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  SmoothL1Loss:
    __init__: (beta=1.0, reduction='none')
    __call__: (self, prediction, target, *, out=None)
  sparse_gather_v2:
    call: (input_params, input_indices, axis, *, out=None)
    returns: tensor
    rows: [bool int32 bool, bool int64 bool, int8 int32 int8, int8 int64 int8, int16 int32 int16, int16
        int64 int16, int32, int32 int64 int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64
        uint8, uint16 int32 uint16, uint16 int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64
        int32 uint64, uint64 int64 uint64, float16 int32 float16, float16 int64 float16, bfloat16 int32
        bfloat16, bfloat16 int64 bfloat16, float32 int32 float32, float32 int64 float32, float64 int32
        float64, float64 int64 float64, complex64 int32 complex64, complex64 int64 complex64, complex128
        int32 complex128, complex128 int64 complex128]
  SparseGatherV2:
    __init__: ()
    __call__: (self, input_params, input_indices, axis, *, out=None)
  tensor_summary:
    call: (name, value)
    returns: ''
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  TensorSummary:
    __init__: ()
    __call__: (self, name, value)
