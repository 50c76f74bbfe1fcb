# NumPy's ufuncs on floats and complex numbers. The runtime casts their operands as NumPy would, and
# sends other dtypes and other ufuncs to _ufunc. A body that is one call needs no `grad`: the
# generator takes it from the table of formula functions.

_ufunc:
  args:
    inputs: tuple[tensor]
    ufunc: any
    output: int
    dtype: TypeId
  returns:
    y:
      dtype: tensor
      shape: np.broadcast_shapes(*(x.shape for x in inputs))
      result_type: dtype
  numpy: y = ufunc(*inputs)[output] if ufunc.nout > 1 else ufunc(*inputs)
  vmap: elementwise
  imports: [slopes]
  labels: {_has_no_gradient: true}
  grad: inputs.grad = slopes.missing(ufunc)
  examples:
    - inputs=(tensor[2, 3], tensor[3]), ufunc=np.less, output=0, dtype=bool

_negative: &unary
  args:
    x: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: [floating, complex]
  numpy: y = np.negative(x)

_positive:
  <<: *unary
  numpy: y = np.positive(x)

_conjugate:
  <<: *unary
  numpy: y = np.conjugate(x)

_real: &part
  <<: *unary
  dtype_formats: [complex64 -> float32, complex128 -> float64]
  numpy: y = x.real
  grad: x.grad = y.grad

_imag:
  <<: *part
  numpy: y = x.imag
  grad: x.grad = -1j * y.grad

_reciprocal:
  <<: *unary
  numpy: y = np.reciprocal(x)

_square:
  <<: *unary
  numpy: y = np.square(x)

_absolute:
  <<: *unary
  dtype_formats: [floating, complex64 -> float32, complex128 -> float64]
  numpy: y = np.absolute(x)

_fabs: &real_unary
  <<: *unary
  dtype_formats: floating
  numpy: y = np.fabs(x)

_sqrt:
  <<: *unary
  numpy: y = np.sqrt(x)

_cbrt:
  <<: *real_unary
  numpy: y = np.cbrt(x)

_exp:
  <<: *unary
  numpy: y = np.exp(x)

_exp2:
  <<: *unary
  numpy: y = np.exp2(x)

_expm1:
  <<: *unary
  numpy: y = np.expm1(x)

_log:
  <<: *unary
  numpy: y = np.log(x)

_log2:
  <<: *unary
  numpy: y = np.log2(x)

_log10:
  <<: *unary
  numpy: y = np.log10(x)

_log1p:
  <<: *unary
  numpy: y = np.log1p(x)

_sin:
  <<: *unary
  numpy: y = np.sin(x)

_cos:
  <<: *unary
  numpy: y = np.cos(x)

_tan:
  <<: *unary
  numpy: y = np.tan(x)

_arcsin:
  <<: *unary
  numpy: y = np.arcsin(x)

_arccos:
  <<: *unary
  numpy: y = np.arccos(x)

_arctan:
  <<: *unary
  numpy: y = np.arctan(x)

_sinh:
  <<: *unary
  numpy: y = np.sinh(x)

_cosh:
  <<: *unary
  numpy: y = np.cosh(x)

_tanh:
  <<: *unary
  numpy: y = np.tanh(x)

_arcsinh:
  <<: *unary
  numpy: y = np.arcsinh(x)

_arccosh:
  <<: *unary
  numpy: y = np.arccosh(x)
  examples: ["x=[1.5, 2.0, 7.0]"]

_arctanh:
  <<: *unary
  numpy: y = np.arctanh(x)

_degrees:
  <<: *real_unary
  numpy: y = np.degrees(x)

_rad2deg:
  <<: *real_unary
  numpy: y = np.rad2deg(x)

_radians:
  <<: *real_unary
  numpy: y = np.radians(x)

_deg2rad:
  <<: *real_unary
  numpy: y = np.deg2rad(x)

_sign: &step
  args:
    x: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: floating
  numpy: y = np.sign(x)
  non-differentiable: true

_floor:
  <<: *step
  numpy: y = np.floor(x)

_ceil:
  <<: *step
  numpy: y = np.ceil(x)

_trunc:
  <<: *step
  numpy: y = np.trunc(x)

_rint:
  <<: *step
  numpy: y = np.rint(x)

_sinc:
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = sinc(x)

_add: &binary
  args:
    a: tensor[...]
    b: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: [floating, complex]
  numpy: y = np.add(a, b)

_subtract:
  <<: *binary
  numpy: y = np.subtract(a, b)

_multiply:
  <<: *binary
  numpy: y = np.multiply(a, b)

_divide:
  <<: *binary
  numpy: y = np.divide(a, b)

_power:
  <<: *binary
  numpy: y = np.power(a, b)

_float_power:
  <<: *binary
  numpy: y = np.float_power(a, b)

_remainder: &real_binary
  <<: *binary
  dtype_formats: floating
  numpy: y = np.remainder(a, b)

_fmod:
  <<: *real_binary
  numpy: y = np.fmod(a, b)

_copysign:
  <<: *real_binary
  numpy: y = np.copysign(a, b)

_heaviside:
  <<: *real_binary
  numpy: y = np.heaviside(a, b)

_nextafter:
  <<: *real_binary
  numpy: y = np.nextafter(a, b)

_ldexp:
  args:
    a: tensor[...]
    exponent: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: floating, index -> floating
  numpy: y = np.ldexp(a, exponent)
  grad: a.grad = ops._ldexp(y.grad, exponent)

_maximum:
  <<: *real_binary
  numpy: y = np.maximum(a, b)

_minimum:
  <<: *real_binary
  numpy: y = np.minimum(a, b)

_fmax:
  <<: *real_binary
  numpy: y = np.fmax(a, b)

_fmin:
  <<: *real_binary
  numpy: y = np.fmin(a, b)

_hypot:
  <<: *real_binary
  numpy: y = np.hypot(a, b)

_arctan2:
  <<: *real_binary
  numpy: y = np.arctan2(a, b)

_logaddexp:
  <<: *real_binary
  numpy: y = np.logaddexp(a, b)

_logaddexp2:
  <<: *real_binary
  numpy: y = np.logaddexp2(a, b)

_floor_divide:
  <<: *step
  args:
    a: tensor[...]
    b: tensor[...]
  numpy: y = np.floor_divide(a, b)
