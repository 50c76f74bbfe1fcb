# Recorded from opgen 0.2.0. Do not edit.
opgen:
  Morph:
    __init__: (fn, infer_shape, infer_dtype, bprop_fn=None)
    __call__: (self, *args, **kwargs)
  Primitive:
    __init__: ()
    clone: (self)
    get_label: (self, name)
    has_label: (self, name)
    name: present
    op_info: present
    set_label: (self, name, value)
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
  TensorSpec:
    __init__: (shape, dtype, value=None)
    dtype: present
    shape: present
    value: present
  cond: (pred, true_fun, false_fun, *operands)
  fori_loop: (lower, upper, body_fun, init_val, *, unroll=None)
  get_num_threads: ()
  grad: (f, argnums=0, has_aux=False, holomorphic=False)
  hessian: (fun, argnums=0, has_aux=False, holomorphic=False)
  infer: (f, /, *args, **kwargs)
  jacfwd: (fun, argnums=0, has_aux=False, holomorphic=False)
  jacrev: (fun, argnums=0, has_aux=False, holomorphic=False, allow_int=False)
  jet: (fun, primals, series, factorial_scaled=True)
  jvp: (fun, primals, tangents, has_aux=False)
  scan: (f, init, xs=None, length=None, reverse=False, unroll=1)
  set_num_threads: (n)
  shard: (f, in_axes=0, out_axes=0)
  stop_gradient: (x)
  to_jax: (op, native=True)
  to_torch: (op, native=True)
  value_and_grad: (fun, argnums=0, has_aux=False, holomorphic=False)
  vjp: (fun, *primals, has_aux=False)
  vmap: (f, in_axes=0, out_axes=0)
  while_loop: (cond_fun, body_fun, init_val)
  __version__: present
opgen.testing:
  verify: (target)
opgen_build:
  load: (path_or_yaml_text)
  op: (function_or_signature, /)
op_info:
  dtype_formats: present
  metadata: present
  name: present
commands:
  opgen:
    needs: ()
    --version: switch
  opgen bench:
    needs: (op, *specs)
    -o: value
    --package: value
    --no-native: switch
  opgen build:
    needs: (*specs)
    -o: value
    --package: value
    --no-native: switch
    --check: switch
  opgen check:
    needs: (*specs)
  opgen docs:
    needs: (*specs)
    --package: value
  opgen init:
    needs: (name)
  opgen list:
    needs: (*specs)
  opgen schema:
    needs: ()
  opgen show:
    needs: (op, *specs)
    --kernel: switch
    --loops: switch
  opgen verify:
    needs: (*specs)
    -o: value
    --package: value
    --no-native: switch
tool.opgen:
  keys: [c, output, package, specs]
  keys of c: [flags, include_dirs, libraries, library_dirs, sources]
  default specs: op_specs
  default output: generated
  default package: myops
environment variables: [CC, CFLAGS, LDFLAGS, OMP_NUM_THREADS, OPGEN_GLIBC, OPGEN_NUM_THREADS, XDG_CACHE_HOME]
distribution:
  commands: [opgen]
  extras: [dask, jax, pandas, tensorboard, torch, xarray]
  hatch hooks: [opgen]
spec keys:
  op: [along, args, args_signature, as_python, boundscheck, bprop_expander, class, composite, cython,
    derivatives, description, dispatch, doc, dtype_formats, examples, extern, formula, function, grad,
    graph_view, imports, labels, non-differentiable, numpy, requires, returns, scratch, view, vmap]
  args: [arg_handler, default, disable_tensor_to_scalar, dtype, prim_init, type_cast]
  returns: [dtype, inplace, result_type, shape, type_cast]
  args_signature: [dtype_group, rw_read, rw_ref, rw_write]
  function: [disable, name]
  class: [disable, name]
  arg_handler: [dtype_to_type_id, str_to_enum, to_2d_paddings, to_3d_paddings, to_dilations, to_kernel_size,
    to_output_padding, to_pair, to_rates, to_strides]
  vmap: [elementwise, loop, unsupported]
spec language:
  types: [TypeId, any, bool, float, int, list, number, str, tensor, tuple]
  dtype groups:
    floating: float16 bfloat16 float32 float64
    signed: int8 int16 int32 int64
    unsigned: uint8 uint16 uint32 uint64
    integer: int8 int16 int32 int64 uint8 uint16 uint32 uint64
    index: int32 int64
    complex: complex64 complex128
    real: int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
    numeric: int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64
      complex128
    any: bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64
      complex128
  formula functions: [abs, absolute, acos, acosh, add, all, angle, any, arange, arccos, arccosh, arcsin,
    arcsinh, arctan, arctan2, arctanh, argmax, argmin, argsort, around, array, asin, asinh, atan, atan2,
    atanh, betaln, bfloat16, bitwise_and, bitwise_invert, bitwise_left_shift, bitwise_not, bitwise_or,
    bitwise_right_shift, bitwise_xor, bool, bool_, cbrt, ceil, clip, complex, complex128, complex64, concatenate,
    conj, conjugate, copysign, cos, cosh, cross, cumprod, cumsum, deg2rad, degrees, diff, digamma, divide,
    divmod, dot, einsum, empty, empty_like, equal, erf, erfc, erfcx, erfinv, exp, exp2, expit, expm1,
    eye, fabs, fail, fix, flip, float, float16, float32, float64, float_power, floor, floor_divide, fmax,
    fmin, fmod, full, full_like, gamma, gammaln, gcd, greater, greater_equal, heaviside, hypot, i0e, i1e,
    imag, int, int16, int32, int64, int8, interp, invert, isclose, isfinite, isinf, isnan, isneginf, isposinf,
    j0, j1, lcm, ldexp, left_shift, len, less, less_equal, lgamma, linspace, log, log10, log1p, log2,
    log_ndtr, log_softmax, logaddexp, logaddexp2, logical_and, logical_not, logical_or, logical_xor, logit,
    logsumexp, max, maximum, mean, min, minimum, mod, multiply, nan_to_num, nanmax, nanmean, nanmin, nanstd,
    nansum, nanvar, ndtr, ndtri, negative, nextafter, norm, not_equal, ones, ones_like, ord, outer, pad,
    polygamma, positive, pow, power, prod, rad2deg, radians, range, real, reciprocal, relu, remainder,
    reshape, right_shift, rint, roll, round, rsqrt, searchsorted, sigmoid, sign, signbit, silu, sin, sinc,
    sinh, softmax, softplus, sort, spacing, sqrt, square, stack, std, subtract, sum, tan, tanh, trace,
    transpose, tril, triu, true_divide, trunc, uint16, uint32, uint64, uint8, var, where, xlog1py, xlogy,
    zeros, zeros_like]
  formula methods: [all, any, argmax, argmin, argsort, astype, clip, conj, conjugate, copy, cumprod, cumsum,
    dot, flatten, max, mean, min, prod, ravel, repeat, reshape, round, squeeze, std, sum, swapaxes, trace,
    transpose, var]
  formula functions of modules:
    np: [abs, absolute, acos, acosh, add, all, amax, amin, angle, any, append, arange, arccos, arccosh,
      arcsin, arcsinh, arctan, arctan2, arctanh, argmax, argmin, argsort, around, array, asarray, ascontiguousarray,
      asin, asinh, atan, atan2, atanh, average, bincount, bitwise_and, bitwise_invert, bitwise_left_shift,
      bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor, bool, bool_, broadcast_to, cbrt, ceil,
      clip, column_stack, complex128, complex64, concatenate, conj, conjugate, convolve, copy, copysign,
      correlate, cos, cosh, count_nonzero, cov, cross, cumprod, cumsum, deg2rad, degrees, diag, diagonal,
      diff, digitize, divide, divmod, dot, einsum, empty, empty_like, equal, exp, exp2, expand_dims, expm1,
      eye, fabs, fix, flatnonzero, flip, fliplr, flipud, float16, float32, float64, float_power, floor,
      floor_divide, fmax, fmin, fmod, full, full_like, gcd, gradient, greater, greater_equal, heaviside,
      histogram, hstack, hypot, identity, imag, inner, int16, int32, int64, int8, interp, invert, isclose,
      isfinite, isin, isinf, isnan, isneginf, isposinf, lcm, ldexp, left_shift, less, less_equal, linspace,
      log, log10, log1p, log2, logaddexp, logaddexp2, logical_and, logical_not, logical_or, logical_xor,
      matmul, max, maximum, mean, median, meshgrid, min, minimum, mod, moveaxis, multiply, nan_to_num,
      nanmax, nanmean, nanmedian, nanmin, nanprod, nanstd, nansum, nanvar, ndarray, negative, nextafter,
      not_equal, ones, ones_like, outer, pad, percentile, polyval, positive, pow, power, prod, ptp, quantile,
      rad2deg, radians, ravel, real, reciprocal, remainder, repeat, reshape, right_shift, rint, roll,
      round, searchsorted, shape, sign, signbit, sin, sinc, sinh, sort, spacing, sqrt, square, squeeze,
      stack, std, subtract, sum, swapaxes, take, tan, tanh, tile, trace, transpose, trapezoid, tril, triu,
      true_divide, trunc, uint16, uint32, uint64, uint8, unique, unravel_index, unwrap, var, vdot, vstack,
      where, zeros, zeros_like]
    np.linalg: [cholesky, det, inv, norm, solve]
    math: [acos, acosh, asin, asinh, atan, atan2, atanh, cbrt, ceil, copysign, cos, cosh, degrees, erf,
      erfc, exp, exp2, expm1, fabs, floor, fmod, gamma, gcd, hypot, isfinite, isinf, isnan, lcm, ldexp,
      lgamma, log, log10, log1p, log2, nextafter, pow, prod, radians, sin, sinh, sqrt, tan, tanh, trunc]
    scipy: []
    scipy.special: [betaln, digamma, erf, erfc, erfcx, erfinv, expit, gamma, gammaln, i0e, i1e, j0, j1,
      log_ndtr, log_softmax, logit, logsumexp, ndtr, ndtri, softmax, xlog1py, xlogy]
  formula constants: [inf, nan, pi]
  functions in requires: [abs, all, any, len, max, min, prod, set, sum]
  tensors in examples:
    in_range: (self, low, high, dtype=None)
  limits:
    FILE_BYTES: 8388608
    NESTING: 32
    FILE_VALUES: 500000
    ALIASED_VALUES: 200000
    FILE_DTYPES: 200000
    COMPILED_CHARACTERS: 1000000
    ENTRIES: 256
    DTYPE_ROWS: 4096
    CORE_DIMENSIONS: 8
    NAME_CHARACTERS: 100
    TYPE_CHARACTERS: 1000
    LIST_CHARACTERS: 4000
    CODE_CHARACTERS: 200000
    FORMULA_NODES: 20000
    CALL_DEPTH: 50
    CONSTANT_BITS: 4096
    EXPRESSION_DEPTH: 100
    BODY_DEPTH: 300
    BLOCK_DEPTH: 40
    LOOP_DEPTH: 16
    FORMULA_STATEMENTS: 20000
    LOOP_STATEMENTS: 20000
    DERIVATIVE_GROWTH: 3
    OBJECTS_PER_COLLECTION: 100000
    LOOP_DIMENSION: 1099511627776
reserved names:
  PACKAGE_NAMES: [_helpers, _native, _ops, _runtime, functions, grad_rules, infer, kernels, np, op_info,
    ops, primitives, rt, vmap_rules]
  ARGUMENT_NAMES: [_call, _ops, _wanted, rt, self]
  PRIMITIVE_MEMBERS: [_configure, _labels, _op, clone, get_label, has_label, name, np, op_info, set_label]
  NUMPY_BODY_NAMES: [np, ops]
  CYTHON_BODY_NAMES: [DEF, ELIF, ELSE, IF, 'NULL', T, api, bint, by, cdef, char, cimport, complex, const,
    cpdef, ctypedef, cython, double, enum, extern, fail, float, gil, include, inline, int, long, nogil,
    public, range, readonly, short, signed, sizeof, struct, union, unsigned, void, volatile]
opgen._abi1:
  REVISION: 2
  REQUIRED: present
  Any: present
  Arg: (name, type, dims=None, default=REQUIRED, prim_init=False, type_cast=(), handler='', written=False)
  Array: present
  ArrayLike: present
  BroadcastVmap: (elementwise=False)
  CythonBody: (*variants, sequences=None, reference=None)
  DTypeLike: present
  Declaration: (needs_compiler=False)
  Formula: (*variants, fits=())
  FormulaGrad: (backward, wrt, tangents=None, saved=(), with_slopes=None, slopes=(), nonlinear=(), tangent=None,
    unread=None)
  Inferred: (*results, requires=())
  LoopFormula: (*variants, fits=())
  LoopGrad: (*, missing=None, without=(), is_written=False, calls_written=False, unread=None, **kernels)
  LoopVmap: (stub=False)
  Memory: (data, starts=(0,), size=None)
  NativeKernels: (package)
  NoGrad: ()
  NoVmap: ()
  NumpyBody: (body)
  Op: (info, infer, kernel, vmap, grad)
  OpInfo: (name, *, args, returns, dtype_formats=(), along='', dtype_groups=(), view=False, labels=None,
    metadata=None, examples=())
  Primitive: ()
  Result: (core=tuple, shape=None, dtype=None)
  Return: (name, type, dims=None, inplace='')
  Sequence: present
  TracedGrad: ()
  TracedVmap: ()
  Variant: (rows, real='', numpy=None, scalars=None, native=None, checked=None, whole=(), sequences=(),
    dtypes=(), shared=(), arrays=(), ranges=(), saved=())
  WrittenGrad: (function)
  WrittenVmap: (load)
  broadcast_shapes: (*shapes)
  builtins: present
  erf: present
  erfc: present
  expit: present
  fail: (kind, text, mask, *numbers)
  function_of: (op)
  import_helper: (package, module)
  inf: present
  is_nonzero: (value)
  narrow: (x, dtype)
  no_type_check: present
  pin: (package)
  prod: present
  require: (condition, text)
  require_revision: (needed, package)
  row_sum: (x)
  special: present
  spread: (x, length)
  steps: (*ends, together=0, is_reversed=False, mask=True)
  stop_gradient: (x)
  traced_as: (value, op, args, *, row, index)
  whole: (value, dtype)
  NativeKernels.__getitem__: (self, name)
  Primitive.__init_subclass__: (op=None, **options)
  Primitive._configure: (self, *values)
kernel table:
  OG_TABLE_VERSION: 2
  og_type:
  - OG_BOOL = 0
  - OG_INT8 = 1
  - OG_INT16 = 2
  - OG_INT32 = 3
  - OG_INT64 = 4
  - OG_UINT8 = 5
  - OG_UINT16 = 6
  - OG_UINT32 = 7
  - OG_UINT64 = 8
  - OG_FLOAT16 = 9
  - OG_BFLOAT16 = 10
  - OG_FLOAT32 = 11
  - OG_FLOAT64 = 12
  - OG_COMPLEX64 = 13
  - OG_COMPLEX128 = 14
  og_role:
  - OG_WORK = 0
  - OG_INPUT = 1
  - OG_OUTPUT = 2
  - OG_UPDATED = 3
  og_total:
  - OG_NO_TOTAL = 0
  - OG_SUM = 1
  - OG_PROD = 2
  - OG_MAX = 3
  - OG_MIN = 4
  - OG_SCALED_PROD = 5
  og_stage_kind:
  - OG_MAP = 0
  - OG_SWEEP = 1
  - OG_KEEPING_SWEEP = 2
  og_flags:
  - OG_WHOLE_SLICES = 1
  - OG_ONE_THREAD = 2
  - OG_CAN_ADD = 4
  - OG_LOOPS = 8
  - OG_OWN_THREADS = 16
  - OG_ACROSS = 32
  - OG_LONG_ACROSS = 64
  - OG_HALVES = 128
  og_isa:
  - OG_BASELINE = 0
  - OG_AVX2 = 1
  - OG_AVX512 = 2
  - OG_ISA_COUNT = 3
  og_scaled:
  - double fraction at 0
  - int64_t exponent at 8
  - size 16
  og_slot:
  - uint8_t type at 0
  - uint8_t role at 1
  - uint8_t is_row at 2
  - uint8_t total at 3
  - int32_t stage at 4
  - size 8
  og_scalar:
  - double real at 0
  - int64_t whole at 0
  - size 8
  og_tile: [ptrdiff_t rows at 0, ptrdiff_t start at 8, ptrdiff_t length at 16, char *const *data at 24,
    const ptrdiff_t *step at 32, const og_scalar *scalars at 40, const uintptr_t *ahead at 48, const ptrdiff_t
      *ahead_step at 56, uint64_t adding at 64, uint64_t streaming at 72, int is_segment at 80, int (*goes_on)(struct
      og_watch *) at 88, struct og_watch *watch at 96, int threads at 104, 'void (*parallel)(void (*)(void
      *, ptrdiff_t, int), void *, ptrdiff_t, int, struct og_watch *) at 112', 'int (*report)(struct og_watch
      *, const char *) at 120', 'const char *(*fail)(int is_index, const char *text, int64_t, int64_t,
      int64_t) at 128', 'void *(*allocate)(void *, size_t size) at 136', 'void (*release)(void *, void
      *data, size_t size) at 144', ptrdiff_t distance at 152, uint64_t halves at 160, int half at 168]
  og_stage:
  - const char *(*run)(const og_tile *) at 0
  - int kind at 8
  - const char *(*run_columns)(const og_tile *) at 16
  - size 24
  og_kernel:
  - int flags at 0
  - int cost at 4
  - int slot_count at 8
  - const og_slot *slots at 16
  - int stage_count at 24
  - const og_stage *stages at 32
  - size 40
  og_entry:
  - const char *name at 0
  - const og_kernel *builds[OG_ISA_COUNT] at 8
  - size 32
  outcomes:
  - OG_DONE = 1
opgen_ops:
  adam_weight_decay:
    call: (var, m, v, lr, beta1, beta2, epsilon, decay, gradient, use_locking=False)
    returns: tensor, tensor, tensor
    rows:
    - float32
    - float16 float16 float16 float32 float32 float32 float32 float32 float16 float16 float16 float16
  AdamWeightDecay:
    __init__: (use_locking=False)
    __call__: (self, var, m, v, lr, beta1, beta2, epsilon, decay, gradient)
  Add:
    __init__: ()
    __call__: (self, input, other, *, out=None)
  add:
    call: (input, other, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  AddN:
    __init__: ()
    __call__: (self, x, *, out=None)
  addn:
    call: (x, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Argmax:
    __init__: (axis=-1, output_type=np.int32)
    __call__: (self, input_x, *, out=None)
  argmax:
    call: (input_x, axis=-1, output_type=np.int32, *, out=None)
    returns: tensor
    rows:
    - int8 output_type
    - int16 output_type
    - int32 output_type
    - int64 output_type
    - uint8 output_type
    - uint16 output_type
    - uint32 output_type
    - uint64 output_type
    - float16 output_type
    - bfloat16 output_type
    - float32 output_type
    - float64 output_type
    - bool output_type
  argmax_with_value:
    call: (input, axis=0, keep_dims=False, *, out=None)
    returns: tensor, tensor
    rows:
    - int8 int64 int8
    - int16 int64 int16
    - int32 int64 int32
    - int64
    - uint8 int64 uint8
    - uint16 int64 uint16
    - uint32 int64 uint32
    - uint64 int64 uint64
    - float16 int64 float16
    - bfloat16 int64 bfloat16
    - float32 int64 float32
    - float64 int64 float64
    - bool int64 bool
  ArgMaxWithValue:
    __init__: (axis=0, keep_dims=False)
    __call__: (self, input, *, out=None)
  Argmin:
    __init__: (axis=-1, output_type=np.int32)
    __call__: (self, x, *, out=None)
  argmin:
    call: (x, axis=-1, output_type=np.int32, *, out=None)
    returns: tensor
    rows:
    - int8 output_type
    - int16 output_type
    - int32 output_type
    - int64 output_type
    - uint8 output_type
    - uint16 output_type
    - uint32 output_type
    - uint64 output_type
    - float16 output_type
    - bfloat16 output_type
    - float32 output_type
    - float64 output_type
    - bool output_type
  argmin_with_value:
    call: (input, axis=0, keep_dims=False, *, out=None)
    returns: tensor, tensor
    rows:
    - int8 int64 int8
    - int16 int64 int16
    - int32 int64 int32
    - int64
    - uint8 int64 uint8
    - uint16 int64 uint16
    - uint32 int64 uint32
    - uint64 int64 uint64
    - float16 int64 float16
    - bfloat16 int64 bfloat16
    - float32 int64 float32
    - float64 int64 float64
    - bool int64 bool
  ArgMinWithValue:
    __init__: (axis=0, keep_dims=False)
    __call__: (self, input, *, out=None)
  Assert:
    __init__: (summarize=3)
    __call__: (self, condition, input_data=())
  assert_:
    call: (condition, input_data=(), summarize=3)
    returns: ''
    rows: []
  Assign:
    __init__: ()
    __call__: (self, variable, value)
  assign:
    call: (variable, value)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  batch_mat_mul:
    call: (x, y, transpose_a=False, transpose_b=False, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  BatchMatMul:
    __init__: (transpose_a=False, transpose_b=False)
    __call__: (self, x, y, *, out=None)
  BCEWithLogitsLoss:
    __init__: (reduction='mean')
    __call__: (self, input, target, weight=None, posWeight=None, *, out=None)
  binary_cross_entropy_with_logits:
    call: (input, target, weight=None, posWeight=None, reduction='mean', *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  broadcast_gradient_args:
    call: (x_shape, y_shape)
    returns: tuple[int], tuple[int]
    rows: []
  broadcast_to:
    call: (input, shape, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  BroadcastGradientArgs:
    __init__: ()
    __call__: (self, x_shape, y_shape)
  BroadcastTo:
    __init__: (shape)
    __call__: (self, input, *, out=None)
  Cast:
    __init__: ()
    __call__: (self, input_x, dtype, *, out=None)
  cast:
    call: (input_x, dtype, *, out=None)
    returns: tensor
    rows:
    - bool dtype
    - int8 dtype
    - int16 dtype
    - int32 dtype
    - int64 dtype
    - uint8 dtype
    - uint16 dtype
    - uint32 dtype
    - uint64 dtype
    - float16 dtype
    - bfloat16 dtype
    - float32 dtype
    - float64 dtype
    - complex64 dtype
    - complex128 dtype
  Cdist:
    __init__: (p=2.0)
    __call__: (self, x1, x2, *, out=None)
  cdist:
    call: (x1, x2, p=2.0, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  Col2Im:
    __init__: (kernel_size, dilation=1, padding=0, stride=1)
    __call__: (self, x, output_size, *, out=None)
  col2im:
    call: (x, output_size, kernel_size, dilation=1, padding=0, stride=1, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      complex64, complex128]
  Concat:
    __init__: (axis=0)
    __call__: (self, tensors, *, out=None)
  concat:
    call: (tensors, axis=0, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Cross:
    __init__: (dim=-65530)
    __call__: (self, input, other, *, out=None)
  cross:
    call: (input, other, dim=-65530, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
  ctc_loss_v2:
    call: (log_probs, targets, input_lengths, target_lengths, blank=0, reduction='none', zero_infinity=False,
      *, out=None)
    returns: tensor, tensor
    rows:
    - float16 int32 int32 int32 float16 float32
    - float16 int64 int64 int64 float16 float32
    - bfloat16 int32 int32 int32 bfloat16 float32
    - bfloat16 int64 int64 int64 bfloat16 float32
    - float32 int32 int32 int32 float32 float32
    - float32 int64 int64 int64 float32 float32
    - float64 int32 int32 int32 float64 float64
    - float64 int64 int64 int64 float64 float64
  CTCLossV2:
    __init__: (blank=0, reduction='none', zero_infinity=False)
    __call__: (self, log_probs, targets, input_lengths, target_lengths, *, out=None)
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
  Diag:
    __init__: ()
    __call__: (self, input, *, out=None)
  diag:
    call: (input, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Digamma:
    __init__: ()
    __call__: (self, x, *, out=None)
  digamma:
    call: (x, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  div_no_nan:
    call: (x1, x2, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64, complex64, complex128]
  DivNoNan:
    __init__: ()
    __call__: (self, x1, x2, *, out=None)
  dump_gradient:
    call: (path, x, input_output='out', *, out=None)
    returns: tensor
    rows: []
  DumpGradient:
    __init__: ()
    __call__: (self, path, x, input_output='out', *, out=None)
  Erfinv:
    __init__: ()
    __call__: (self, input, *, out=None)
  erfinv:
    call: (input, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  expand_dims:
    call: (input_x, axis, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  ExpandDims:
    __init__: ()
    __call__: (self, input_x, axis, *, out=None)
  fill_v2:
    call: (shape, value, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  FillV2:
    __init__: ()
    __call__: (self, shape, value, *, out=None)
  float_status:
    call: (x, *, out=None)
    returns: tensor
    rows:
    - bool float32
    - int8 float32
    - int16 float32
    - int32 float32
    - int64 float32
    - uint8 float32
    - uint16 float32
    - uint32 float32
    - uint64 float32
    - float16 float32
    - bfloat16 float32
    - float32
    - float64 float32
    - complex64 float32
    - complex128 float32
  FloatStatus:
    __init__: ()
    __call__: (self, x, *, out=None)
  Gather:
    __init__: (batch_dims=0)
    __call__: (self, input_params, input_indices, axis, *, out=None)
  gather:
    call: (input_params, input_indices, axis, batch_dims=0, *, out=None)
    returns: tensor
    rows: [bool int32 bool, bool int64 bool, int8 int32 int8, int8 int64 int8, int16 int32 int16, int16
        int64 int16, int32, int32 int64 int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64
        uint8, uint16 int32 uint16, uint16 int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64
        int32 uint64, uint64 int64 uint64, float16 int32 float16, float16 int64 float16, bfloat16 int32
        bfloat16, bfloat16 int64 bfloat16, float32 int32 float32, float32 int64 float32, float64 int32
        float64, float64 int64 float64, complex64 int32 complex64, complex64 int64 complex64, complex128
        int32 complex128, complex128 int64 complex128]
  gather_d:
    call: (x, dim, index, *, out=None)
    returns: tensor
    rows: [bool int32 bool, bool int64 bool, int8 int32 int8, int8 int64 int8, int16 int32 int16, int16
        int64 int16, int32, int32 int64 int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64
        uint8, uint16 int32 uint16, uint16 int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64
        int32 uint64, uint64 int64 uint64, float16 int32 float16, float16 int64 float16, bfloat16 int32
        bfloat16, bfloat16 int64 bfloat16, float32 int32 float32, float32 int64 float32, float64 int32
        float64, float64 int64 float64, complex64 int32 complex64, complex64 int64 complex64, complex128
        int32 complex128, complex128 int64 complex128]
  gather_nd:
    call: (input_x, indices, *, out=None)
    returns: tensor
    rows: [bool int32 bool, bool int64 bool, int8 int32 int8, int8 int64 int8, int16 int32 int16, int16
        int64 int16, int32, int32 int64 int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64
        uint8, uint16 int32 uint16, uint16 int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64
        int32 uint64, uint64 int64 uint64, float16 int32 float16, float16 int64 float16, bfloat16 int32
        bfloat16, bfloat16 int64 bfloat16, float32 int32 float32, float32 int64 float32, float64 int32
        float64, float64 int64 float64, complex64 int32 complex64, complex64 int64 complex64, complex128
        int32 complex128, complex128 int64 complex128]
  GatherD:
    __init__: ()
    __call__: (self, x, dim, index, *, out=None)
  GatherNd:
    __init__: ()
    __call__: (self, input_x, indices, *, out=None)
  GeLU:
    __init__: ()
    __call__: (self, input, *, out=None)
  gelu:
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
  Im2Col:
    __init__: (ksizes, strides=1, dilations=1, pads=0)
    __call__: (self, x, *, out=None)
  im2col:
    call: (x, ksizes, strides=1, dilations=1, pads=0, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  image_summary:
    call: (name, value)
    returns: ''
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      bool]
  ImageSummary:
    __init__: ()
    __call__: (self, name, value)
  insert_gradient_of:
    call: (f, x, *, out=None)
    returns: tensor
    rows: []
  InsertGradientOf:
    __init__: (f)
    __call__: (self, x, *, out=None)
  kl_div_loss:
    call: (logits, labels, reduction='mean', *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  KLDivLoss:
    __init__: (reduction='mean')
    __call__: (self, logits, labels, *, out=None)
  layer_norm:
    call: (input_x, gamma, beta, begin_norm_axis=1, begin_params_axis=1, epsilon=1e-07, *, out=None)
    returns: tensor, tensor, tensor
    rows:
    - float16 float16 float16 float16 float32 float32
    - bfloat16 bfloat16 bfloat16 bfloat16 float32 float32
    - float32
    - float64
  LayerNorm:
    __init__: (begin_norm_axis=1, begin_params_axis=1, epsilon=1e-07)
    __call__: (self, input_x, gamma, beta, *, out=None)
  less_equal:
    call: (input, other, *, out=None)
    returns: tensor
    rows: [bool, int8 int8 bool, int16 int16 bool, int32 int32 bool, int64 int64 bool, uint8 uint8 bool,
      uint16 uint16 bool, uint32 uint32 bool, uint64 uint64 bool, float16 float16 bool, bfloat16 bfloat16
        bool, float32 float32 bool, float64 float64 bool, int8 int64 bool, int16 int64 bool, int32 int64
        bool, uint8 int64 bool, uint16 int64 bool, uint32 int64 bool, uint64 int64 bool, int64 int8 bool,
      int64 int16 bool, int64 int32 bool, int64 uint8 bool, int64 uint16 bool, int64 uint32 bool, int64
        uint64 bool]
  LessEqual:
    __init__: ()
    __call__: (self, input, other, *, out=None)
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
  log_softmax:
    call: (logits, axis=-1, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  LogSoftmax:
    __init__: (axis=-1)
    __call__: (self, logits, *, out=None)
  masked_fill:
    call: (input_x, mask, value, *, out=None)
    returns: tensor
    rows:
    - bool
    - int8 bool int8 int8
    - int16 bool int16 int16
    - int32 bool int32 int32
    - int64 bool int64 int64
    - uint8 bool uint8 uint8
    - uint16 bool uint16 uint16
    - uint32 bool uint32 uint32
    - uint64 bool uint64 uint64
    - float16 bool float16 float16
    - bfloat16 bool bfloat16 bfloat16
    - float32 bool float32 float32
    - float64 bool float64 float64
    - complex64 bool complex64 complex64
    - complex128 bool complex128 complex128
  MaskedFill:
    __init__: ()
    __call__: (self, input_x, mask, value, *, out=None)
  MatMul:
    __init__: (transpose_a=False, transpose_b=False)
    __call__: (self, input, mat2, *, out=None)
  matmul:
    call: (input, mat2, transpose_a=False, transpose_b=False, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  matrix_diag_v3:
    call: (x, k, num_rows, num_cols, padding_value, align='RIGHT_LEFT', *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  MatrixDiagV3:
    __init__: (align='RIGHT_LEFT')
    __call__: (self, x, k, num_rows, num_cols, padding_value, *, out=None)
  Maximum:
    __init__: ()
    __call__: (self, input, other, *, out=None)
  maximum:
    call: (input, other, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64]
  maximum_grad:
    call: (x, y, grads, grad_x=True, grad_y=True, *, out=None)
    returns: tensor, tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
  MaximumGrad:
    __init__: (grad_x=True, grad_y=True)
    __call__: (self, x, y, grads, *, out=None)
  Meshgrid:
    __init__: (indexing='xy')
    __call__: (self, inputs)
  meshgrid:
    call: (inputs, indexing='xy')
    returns: tuple[tensor]
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Minimum:
    __init__: ()
    __call__: (self, input, other, *, out=None)
  minimum:
    call: (input, other, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64]
  minimum_grad:
    call: (x1, x2, grads, grad_x=True, grad_y=True, *, out=None)
    returns: tensor, tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
  MinimumGrad:
    __init__: (grad_x=True, grad_y=True)
    __call__: (self, x1, x2, grads, *, out=None)
  Mod:
    __init__: ()
    __call__: (self, x, y, *, out=None)
  mod:
    call: (x, y, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
  Mul:
    __init__: ()
    __call__: (self, input, other, *, out=None)
  mul:
    call: (input, other, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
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
  non_zero:
    call: (input, *, out=None)
    returns: tensor
    rows:
    - bool int64
    - int8 int64
    - int16 int64
    - int32 int64
    - int64
    - uint8 int64
    - uint16 int64
    - uint32 int64
    - uint64 int64
    - float16 int64
    - bfloat16 int64
    - float32 int64
    - float64 int64
    - complex64 int64
    - complex128 int64
  NonZero:
    __init__: ()
    __call__: (self, input, *, out=None)
  not_equal:
    call: (input, other, *, out=None)
    returns: tensor
    rows: [bool, int8 int8 bool, int16 int16 bool, int32 int32 bool, int64 int64 bool, uint8 uint8 bool,
      uint16 uint16 bool, uint32 uint32 bool, uint64 uint64 bool, float16 float16 bool, bfloat16 bfloat16
        bool, float32 float32 bool, float64 float64 bool, complex64 complex64 bool, complex128 complex128
        bool, int8 int64 bool, int16 int64 bool, int32 int64 bool, uint8 int64 bool, uint16 int64 bool,
      uint32 int64 bool, uint64 int64 bool, int64 int8 bool, int64 int16 bool, int64 int32 bool, int64
        uint8 bool, int64 uint16 bool, int64 uint32 bool, int64 uint64 bool]
  NotEqual:
    __init__: ()
    __call__: (self, input, other, *, out=None)
  one_hot:
    call: (indices, depth, on_value, off_value, axis=-1, *, out=None)
    returns: tensor
    rows: [int32 bool bool bool, int32 int8 int8 int8, int32 int16 int16 int16, int32, int32 int64 int64
        int64, int32 uint8 uint8 uint8, int32 uint16 uint16 uint16, int32 uint32 uint32 uint32, int32
        uint64 uint64 uint64, int32 float16 float16 float16, int32 bfloat16 bfloat16 bfloat16, int32 float32
        float32 float32, int32 float64 float64 float64, int32 complex64 complex64 complex64, int32 complex128
        complex128 complex128, int64 bool bool bool, int64 int8 int8 int8, int64 int16 int16 int16, int64
        int32 int32 int32, int64, int64 uint8 uint8 uint8, int64 uint16 uint16 uint16, int64 uint32 uint32
        uint32, int64 uint64 uint64 uint64, int64 float16 float16 float16, int64 bfloat16 bfloat16 bfloat16,
      int64 float32 float32 float32, int64 float64 float64 float64, int64 complex64 complex64 complex64,
      int64 complex128 complex128 complex128]
  OneHot:
    __init__: (axis=-1)
    __call__: (self, indices, depth, on_value, off_value, *, out=None)
  ones_like:
    call: (x, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  OnesLike:
    __init__: ()
    __call__: (self, x, *, out=None)
  Pad:
    __init__: (paddings)
    __call__: (self, input_x, *, out=None)
  pad:
    call: (input_x, paddings, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  random_poisson:
    call: (shape, rate, seed=0, seed2=0, dtype=np.int64, *, out=None)
    returns: tensor
    rows:
    - int8 dtype
    - int16 dtype
    - int32 dtype
    - int64 dtype
    - uint8 dtype
    - uint16 dtype
    - uint32 dtype
    - uint64 dtype
    - float16 dtype
    - bfloat16 dtype
    - float32 dtype
    - float64 dtype
  RandomPoisson:
    __init__: (seed=0, seed2=0, dtype=np.int64)
    __call__: (self, shape, rate, *, out=None)
  Range:
    __init__: (maxlen=1000000)
    __call__: (self, start, end, step, *, out=None)
  range:
    call: (start, end, step, maxlen=1000000, *, out=None)
    returns: tensor
    rows: []
  real_div:
    call: (x, y, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      complex64, complex128]
  RealDiv:
    __init__: ()
    __call__: (self, x, y, *, out=None)
  Reciprocal:
    __init__: ()
    __call__: (self, input, *, out=None)
  reciprocal:
    call: (input, *, out=None)
    returns: tensor
    rows:
    - float16
    - bfloat16
    - float32
    - float64
    - complex64
    - complex128
    - int8 float32
    - int16 float32
    - int32 float32
    - int64 float32
    - uint8 float32
    - uint16 float32
    - uint32 float32
    - uint64 float32
    - bool float32
  reduce_all:
    call: (input, axis=None, keep_dims=False, *, out=None)
    returns: tensor
    rows:
    - bool
    - int8 bool
    - int16 bool
    - int32 bool
    - int64 bool
    - uint8 bool
    - uint16 bool
    - uint32 bool
    - uint64 bool
    - float16 bool
    - bfloat16 bool
    - float32 bool
    - float64 bool
    - complex64 bool
    - complex128 bool
  reduce_any:
    call: (x, axis=(), keep_dims=False, *, out=None)
    returns: tensor
    rows:
    - bool
    - int8 bool
    - int16 bool
    - int32 bool
    - int64 bool
    - uint8 bool
    - uint16 bool
    - uint32 bool
    - uint64 bool
    - float16 bool
    - bfloat16 bool
    - float32 bool
    - float64 bool
    - complex64 bool
    - complex128 bool
  reduce_max:
    call: (x, axis=(), keep_dims=False, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64]
  reduce_mean:
    call: (x, axis=(), keep_dims=False, *, out=None)
    returns: tensor
    rows:
    - int8
    - int16
    - int32
    - int64
    - uint8
    - uint16
    - uint32
    - uint64
    - float16
    - bfloat16
    - float32
    - float64
    - complex64
    - complex128
    - bool float64
  reduce_min:
    call: (x, axis=(), keep_dims=False, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64]
  reduce_prod:
    call: (x, axis=(), keep_dims=False, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  reduce_sum:
    call: (x, axis=(), keep_dims=False, skip_mode=False, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  ReduceAll:
    __init__: (keep_dims=False)
    __call__: (self, input, axis=None, *, out=None)
  ReduceAny:
    __init__: (keep_dims=False)
    __call__: (self, x, axis=(), *, out=None)
  ReduceMax:
    __init__: (keep_dims=False)
    __call__: (self, x, axis=(), *, out=None)
  ReduceMean:
    __init__: (keep_dims=False)
    __call__: (self, x, axis=(), *, out=None)
  ReduceMin:
    __init__: (keep_dims=False)
    __call__: (self, x, axis=(), *, out=None)
  ReduceProd:
    __init__: (keep_dims=False)
    __call__: (self, x, axis=(), *, out=None)
  ReduceSum:
    __init__: (keep_dims=False, skip_mode=False)
    __call__: (self, x, axis=(), *, out=None)
  Reshape:
    __init__: ()
    __call__: (self, input, shape, *, out=None)
  reshape:
    call: (input, shape, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  rms_norm:
    call: (x, weight, eps=1e-06, *, out=None)
    returns: tensor
    rows: [float32, float64]
  RmsNorm:
    __init__: (eps=1e-06)
    __call__: (self, x, weight, *, out=None)
  scalar_cast:
    call: (input_x, input_y)
    returns: number
    rows: []
  scalar_summary:
    call: (name, value)
    returns: ''
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      bool]
  scalar_to_tensor:
    call: (x, dtype=np.float32, *, out=None)
    returns: tensor
    rows: [dtype]
  ScalarCast:
    __init__: ()
    __call__: (self, input_x, input_y)
  ScalarSummary:
    __init__: ()
    __call__: (self, name, value)
  ScalarToTensor:
    __init__: ()
    __call__: (self, x, dtype=np.float32, *, out=None)
  Select:
    __init__: ()
    __call__: (self, condition, input, other, *, out=None)
  select:
    call: (condition, input, other, *, out=None)
    returns: tensor
    rows:
    - bool
    - bool int8 int8 int8
    - bool int16 int16 int16
    - bool int32 int32 int32
    - bool int64 int64 int64
    - bool uint8 uint8 uint8
    - bool uint16 uint16 uint16
    - bool uint32 uint32 uint32
    - bool uint64 uint64 uint64
    - bool float16 float16 float16
    - bool bfloat16 bfloat16 bfloat16
    - bool float32 float32 float32
    - bool float64 float64 float64
    - bool complex64 complex64 complex64
    - bool complex128 complex128 complex128
  SiLU:
    __init__: ()
    __call__: (self, input, *, out=None)
  silu:
    call: (input, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  smooth_l1_loss:
    call: (prediction, target, beta=1.0, reduction='none', *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
  SmoothL1Loss:
    __init__: (beta=1.0, reduction='none')
    __call__: (self, prediction, target, *, out=None)
  Softmax:
    __init__: (axis=-1)
    __call__: (self, input, *, out=None)
  softmax:
    call: (input, axis=-1, *, out=None)
    returns: tensor
    rows: [float16, bfloat16, float32, float64]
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
  Split:
    __init__: (axis=0, output_num=1)
    __call__: (self, input_x)
  split:
    call: (input_x, axis=0, output_num=1)
    returns: tuple[tensor]
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Squeeze:
    __init__: (axis=())
    __call__: (self, input, *, out=None)
  squeeze:
    call: (input, axis=(), *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Stack:
    __init__: (axis=0)
    __call__: (self, input_x, *, out=None)
  stack:
    call: (input_x, axis=0, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  standard_normal:
    call: (shape, seed=0, seed2=0, dtype=np.float32, *, out=None)
    returns: tensor
    rows: [dtype]
  StandardNormal:
    __init__: (seed=0, seed2=0, dtype=np.float32)
    __call__: (self, shape, *, out=None)
  stop_gradient:
    call: (x, *, out=None)
    returns: tensor
    rows: []
  StopGradient:
    __init__: ()
    __call__: (self, x, *, out=None)
  strided_slice:
    call: (input_x, begin, end, strides, begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0,
      *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  strided_slice_grad:
    call: (dy, shapex, begin, end, strides, begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0,
      shrink_axis_mask=0, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  StridedSlice:
    __init__: (begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0)
    __call__: (self, input_x, begin, end, strides, *, out=None)
  StridedSliceGrad:
    __init__: (begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0)
    __call__: (self, dy, shapex, begin, end, strides, *, out=None)
  Sub:
    __init__: ()
    __call__: (self, x, y, *, out=None)
  sub:
    call: (x, y, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64,
      complex64, complex128]
  tensor_dump:
    call: (file, input_x)
    returns: ''
    rows: []
  tensor_scatter_add:
    call: (input_x, indices, updates, *, out=None)
    returns: tensor
    rows: [int8 int32 int8 int8, int8 int64 int8 int8, int16 int32 int16 int16, int16 int64 int16 int16,
      int32, int32 int64 int32 int32, int64 int32 int64 int64, int64, uint8 int32 uint8 uint8, uint8 int64
        uint8 uint8, uint16 int32 uint16 uint16, uint16 int64 uint16 uint16, uint32 int32 uint32 uint32,
      uint32 int64 uint32 uint32, uint64 int32 uint64 uint64, uint64 int64 uint64 uint64, float16 int32
        float16 float16, float16 int64 float16 float16, bfloat16 int32 bfloat16 bfloat16, bfloat16 int64
        bfloat16 bfloat16, float32 int32 float32 float32, float32 int64 float32 float32, float64 int32
        float64 float64, float64 int64 float64 float64, complex64 int32 complex64 complex64, complex64
        int64 complex64 complex64, complex128 int32 complex128 complex128, complex128 int64 complex128
        complex128]
  tensor_scatter_update:
    call: (input_x, indices, update, *, out=None)
    returns: tensor
    rows: [bool int32 bool bool, bool int64 bool bool, int8 int32 int8 int8, int8 int64 int8 int8, int16
        int32 int16 int16, int16 int64 int16 int16, int32, int32 int64 int32 int32, int64 int32 int64
        int64, int64, uint8 int32 uint8 uint8, uint8 int64 uint8 uint8, uint16 int32 uint16 uint16, uint16
        int64 uint16 uint16, uint32 int32 uint32 uint32, uint32 int64 uint32 uint32, uint64 int32 uint64
        uint64, uint64 int64 uint64 uint64, float16 int32 float16 float16, float16 int64 float16 float16,
      bfloat16 int32 bfloat16 bfloat16, bfloat16 int64 bfloat16 bfloat16, float32 int32 float32 float32,
      float32 int64 float32 float32, float64 int32 float64 float64, float64 int64 float64 float64, complex64
        int32 complex64 complex64, complex64 int64 complex64 complex64, complex128 int32 complex128 complex128,
      complex128 int64 complex128 complex128]
  tensor_shape:
    call: (input_x, *, out=None)
    returns: tensor
    rows:
    - bool int64
    - int8 int64
    - int16 int64
    - int32 int64
    - int64
    - uint8 int64
    - uint16 int64
    - uint32 int64
    - uint64 int64
    - float16 int64
    - bfloat16 int64
    - float32 int64
    - float64 int64
    - complex64 int64
    - complex128 int64
  tensor_summary:
    call: (name, value)
    returns: ''
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  TensorDump:
    __init__: ()
    __call__: (self, file, input_x)
  TensorScatterAdd:
    __init__: ()
    __call__: (self, input_x, indices, updates, *, out=None)
  TensorScatterUpdate:
    __init__: ()
    __call__: (self, input_x, indices, update, *, out=None)
  TensorShape:
    __init__: ()
    __call__: (self, input_x, *, out=None)
  TensorSummary:
    __init__: ()
    __call__: (self, name, value)
  Tile:
    __init__: ()
    __call__: (self, input, dims, *, out=None)
  tile:
    call: (input, dims, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Trace:
    __init__: ()
    __call__: (self, input, *, out=None)
  trace:
    call: (input, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Transpose:
    __init__: ()
    __call__: (self, input, dims, *, out=None)
  transpose:
    call: (input, dims, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Tril:
    __init__: (diagonal=0)
    __call__: (self, x, *, out=None)
  tril:
    call: (x, diagonal=0, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  Triu:
    __init__: (diagonal=0)
    __call__: (self, input, *, out=None)
  triu:
    call: (input, diagonal=0, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  tuple_to_array:
    call: (input_x, *, out=None)
    returns: tensor
    rows: []
  TupleToArray:
    __init__: ()
    __call__: (self, input_x, *, out=None)
  type_as:
    call: (input, other, *, out=None)
    returns: tensor
    rows: [bool int8 int8, bool int16 int16, bool int32 int32, bool int64 int64, bool uint8 uint8, bool
        uint16 uint16, bool uint32 uint32, bool uint64 uint64, bool float16 float16, bool bfloat16 bfloat16,
      bool float32 float32, bool float64 float64, bool complex64 complex64, bool complex128 complex128,
      int8, int8 int16 int16, int8 int32 int32, int8 int64 int64, int8 uint8 uint8, int8 uint16 uint16,
      int8 uint32 uint32, int8 uint64 uint64, int8 float16 float16, int8 bfloat16 bfloat16, int8 float32
        float32, int8 float64 float64, int8 complex64 complex64, int8 complex128 complex128, int16 int8
        int8, int16, int16 int32 int32, int16 int64 int64, int16 uint8 uint8, int16 uint16 uint16, int16
        uint32 uint32, int16 uint64 uint64, int16 float16 float16, int16 bfloat16 bfloat16, int16 float32
        float32, int16 float64 float64, int16 complex64 complex64, int16 complex128 complex128, int32
        int8 int8, int32 int16 int16, int32, int32 int64 int64, int32 uint8 uint8, int32 uint16 uint16,
      int32 uint32 uint32, int32 uint64 uint64, int32 float16 float16, int32 bfloat16 bfloat16, int32
        float32 float32, int32 float64 float64, int32 complex64 complex64, int32 complex128 complex128,
      int64 int8 int8, int64 int16 int16, int64 int32 int32, int64, int64 uint8 uint8, int64 uint16 uint16,
      int64 uint32 uint32, int64 uint64 uint64, int64 float16 float16, int64 bfloat16 bfloat16, int64
        float32 float32, int64 float64 float64, int64 complex64 complex64, int64 complex128 complex128,
      uint8 int8 int8, uint8 int16 int16, uint8 int32 int32, uint8 int64 int64, uint8, uint8 uint16 uint16,
      uint8 uint32 uint32, uint8 uint64 uint64, uint8 float16 float16, uint8 bfloat16 bfloat16, uint8
        float32 float32, uint8 float64 float64, uint8 complex64 complex64, uint8 complex128 complex128,
      uint16 int8 int8, uint16 int16 int16, uint16 int32 int32, uint16 int64 int64, uint16 uint8 uint8,
      uint16, uint16 uint32 uint32, uint16 uint64 uint64, uint16 float16 float16, uint16 bfloat16 bfloat16,
      uint16 float32 float32, uint16 float64 float64, uint16 complex64 complex64, uint16 complex128 complex128,
      uint32 int8 int8, uint32 int16 int16, uint32 int32 int32, uint32 int64 int64, uint32 uint8 uint8,
      uint32 uint16 uint16, uint32, uint32 uint64 uint64, uint32 float16 float16, uint32 bfloat16 bfloat16,
      uint32 float32 float32, uint32 float64 float64, uint32 complex64 complex64, uint32 complex128 complex128,
      uint64 int8 int8, uint64 int16 int16, uint64 int32 int32, uint64 int64 int64, uint64 uint8 uint8,
      uint64 uint16 uint16, uint64 uint32 uint32, uint64, uint64 float16 float16, uint64 bfloat16 bfloat16,
      uint64 float32 float32, uint64 float64 float64, uint64 complex64 complex64, uint64 complex128 complex128,
      float16 int8 int8, float16 int16 int16, float16 int32 int32, float16 int64 int64, float16 uint8
        uint8, float16 uint16 uint16, float16 uint32 uint32, float16 uint64 uint64, float16, float16 bfloat16
        bfloat16, float16 float32 float32, float16 float64 float64, float16 complex64 complex64, float16
        complex128 complex128, bfloat16 int8 int8, bfloat16 int16 int16, bfloat16 int32 int32, bfloat16
        int64 int64, bfloat16 uint8 uint8, bfloat16 uint16 uint16, bfloat16 uint32 uint32, bfloat16 uint64
        uint64, bfloat16 float16 float16, bfloat16, bfloat16 float32 float32, bfloat16 float64 float64,
      bfloat16 complex64 complex64, bfloat16 complex128 complex128, float32 int8 int8, float32 int16 int16,
      float32 int32 int32, float32 int64 int64, float32 uint8 uint8, float32 uint16 uint16, float32 uint32
        uint32, float32 uint64 uint64, float32 float16 float16, float32 bfloat16 bfloat16, float32, float32
        float64 float64, float32 complex64 complex64, float32 complex128 complex128, float64 int8 int8,
      float64 int16 int16, float64 int32 int32, float64 int64 int64, float64 uint8 uint8, float64 uint16
        uint16, float64 uint32 uint32, float64 uint64 uint64, float64 float16 float16, float64 bfloat16
        bfloat16, float64 float32 float32, float64, float64 complex64 complex64, float64 complex128 complex128,
      complex64 int8 int8, complex64 int16 int16, complex64 int32 int32, complex64 int64 int64, complex64
        uint8 uint8, complex64 uint16 uint16, complex64 uint32 uint32, complex64 uint64 uint64, complex64
        float16 float16, complex64 bfloat16 bfloat16, complex64 float32 float32, complex64 float64 float64,
      complex64, complex64 complex128 complex128, complex128 int8 int8, complex128 int16 int16, complex128
        int32 int32, complex128 int64 int64, complex128 uint8 uint8, complex128 uint16 uint16, complex128
        uint32 uint32, complex128 uint64 uint64, complex128 float16 float16, complex128 bfloat16 bfloat16,
      complex128 float32 float32, complex128 float64 float64, complex128 complex64 complex64, complex128,
      bool, int8 bool bool, int16 bool bool, int32 bool bool, int64 bool bool, uint8 bool bool, uint16
        bool bool, uint32 bool bool, uint64 bool bool, float16 bool bool, bfloat16 bool bool, float32
        bool bool, float64 bool bool, complex64 bool bool, complex128 bool bool]
  TypeAs:
    __init__: ()
    __call__: (self, input, other, *, out=None)
  uniform_int:
    call: (shape, minval, maxval, seed=0, seed2=0, *, out=None)
    returns: tensor
    rows: [int8, int16, int32, int64, uint8, uint16, uint32, uint64]
  uniform_real:
    call: (shape, seed=0, seed2=0, dtype=np.float32, *, out=None)
    returns: tensor
    rows: [dtype]
  UniformInt:
    __init__: (seed=0, seed2=0)
    __call__: (self, shape, minval, maxval, *, out=None)
  UniformReal:
    __init__: (seed=0, seed2=0, dtype=np.float32)
    __call__: (self, shape, *, out=None)
  Unique:
    __init__: ()
    __call__: (self, input_x, *, out=None)
  unique:
    call: (input_x, *, out=None)
    returns: tensor, tensor
    rows:
    - int64
    - bool bool int32
    - int8 int8 int32
    - int16 int16 int32
    - int32
    - uint8 uint8 int32
    - uint16 uint16 int32
    - uint32 uint32 int32
    - uint64 uint64 int32
    - float16 float16 int32
    - bfloat16 bfloat16 int32
    - float32 float32 int32
    - float64 float64 int32
    - complex64 complex64 int32
    - complex128 complex128 int32
  unique_consecutive:
    call: (input, return_inverse=False, return_counts=False, dim=None, *, out=None)
    returns: tensor, tensor, tensor
    rows:
    - bool bool int64 int64
    - int8 int8 int64 int64
    - int16 int16 int64 int64
    - int32 int32 int64 int64
    - int64
    - uint8 uint8 int64 int64
    - uint16 uint16 int64 int64
    - uint32 uint32 int64 int64
    - uint64 uint64 int64 int64
    - float16 float16 int64 int64
    - bfloat16 bfloat16 int64 int64
    - float32 float32 int64 int64
    - float64 float64 int64 int64
    - complex64 complex64 int64 int64
    - complex128 complex128 int64 int64
  UniqueConsecutive:
    __init__: (return_inverse=False, return_counts=False, dim=None)
    __call__: (self, input, *, out=None)
  unsorted_segment_max:
    call: (input_x, segment_ids, num_segments, *, out=None)
    returns: tensor
    rows: [int8 int32 int8, int8 int64 int8, int16 int32 int16, int16 int64 int16, int32, int32 int64
        int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64 uint8, uint16 int32 uint16, uint16
        int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64 int32 uint64, uint64 int64 uint64,
      float16 int32 float16, float16 int64 float16, bfloat16 int32 bfloat16, bfloat16 int64 bfloat16,
      float32 int32 float32, float32 int64 float32, float64 int32 float64, float64 int64 float64]
  unsorted_segment_min:
    call: (input_x, segment_ids, num_segments, *, out=None)
    returns: tensor
    rows: [int8 int32 int8, int8 int64 int8, int16 int32 int16, int16 int64 int16, int32, int32 int64
        int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64 uint8, uint16 int32 uint16, uint16
        int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64 int32 uint64, uint64 int64 uint64,
      float16 int32 float16, float16 int64 float16, bfloat16 int32 bfloat16, bfloat16 int64 bfloat16,
      float32 int32 float32, float32 int64 float32, float64 int32 float64, float64 int64 float64]
  unsorted_segment_prod:
    call: (input_x, segment_ids, num_segments, *, out=None)
    returns: tensor
    rows: [int8 int32 int8, int8 int64 int8, int16 int32 int16, int16 int64 int16, int32, int32 int64
        int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64 uint8, uint16 int32 uint16, uint16
        int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64 int32 uint64, uint64 int64 uint64,
      float16 int32 float16, float16 int64 float16, bfloat16 int32 bfloat16, bfloat16 int64 bfloat16,
      float32 int32 float32, float32 int64 float32, float64 int32 float64, float64 int64 float64, complex64
        int32 complex64, complex64 int64 complex64, complex128 int32 complex128, complex128 int64 complex128]
  unsorted_segment_sum:
    call: (input_x, segment_ids, num_segments, *, out=None)
    returns: tensor
    rows: [int8 int32 int8, int8 int64 int8, int16 int32 int16, int16 int64 int16, int32, int32 int64
        int32, int64 int32 int64, int64, uint8 int32 uint8, uint8 int64 uint8, uint16 int32 uint16, uint16
        int64 uint16, uint32 int32 uint32, uint32 int64 uint32, uint64 int32 uint64, uint64 int64 uint64,
      float16 int32 float16, float16 int64 float16, bfloat16 int32 bfloat16, bfloat16 int64 bfloat16,
      float32 int32 float32, float32 int64 float32, float64 int32 float64, float64 int64 float64, complex64
        int32 complex64, complex64 int64 complex64, complex128 int32 complex128, complex128 int64 complex128]
  UnsortedSegmentMax:
    __init__: ()
    __call__: (self, input_x, segment_ids, num_segments, *, out=None)
  UnsortedSegmentMin:
    __init__: ()
    __call__: (self, input_x, segment_ids, num_segments, *, out=None)
  UnsortedSegmentProd:
    __init__: ()
    __call__: (self, input_x, segment_ids, num_segments, *, out=None)
  UnsortedSegmentSum:
    __init__: ()
    __call__: (self, input_x, segment_ids, num_segments, *, out=None)
  Unstack:
    __init__: (axis=0, num=None)
    __call__: (self, input_x)
  unstack:
    call: (input_x, axis=0, num=None)
    returns: tuple[tensor]
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  zeros_like:
    call: (x, *, out=None)
    returns: tensor
    rows: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
      float64, complex64, complex128]
  ZerosLike:
    __init__: ()
    __call__: (self, x, *, out=None)
