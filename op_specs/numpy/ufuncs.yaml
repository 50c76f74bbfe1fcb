# NumPy's ufuncs on floats. The runtime casts their operands as NumPy would, and sends other
# dtypes and other ufuncs to _ufunc.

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
  dtype_formats: floating
  imports: [math]
  numpy: y = np.negative(x)
  grad: x.grad = -y.grad

_positive:
  <<: *unary
  numpy: y = np.positive(x)
  grad: x.grad = y.grad

_conjugate:
  <<: *unary
  numpy: y = np.conjugate(x)
  grad: x.grad = y.grad

_reciprocal:
  <<: *unary
  numpy: y = np.reciprocal(x)
  grad: x.grad = -(y.grad * y) * y

_square:
  <<: *unary
  numpy: y = np.square(x)
  grad: x.grad = y.grad * 2 * x

_absolute:
  <<: *unary
  numpy: y = np.absolute(x)
  grad: x.grad = y.grad * np.sign(x)

_fabs:
  <<: *unary
  numpy: y = np.fabs(x)
  grad: x.grad = y.grad * np.sign(x)

_sqrt:
  <<: *unary
  numpy: y = np.sqrt(x)
  grad: x.grad = 0.5 * y.grad / y

_cbrt:
  <<: *unary
  numpy: y = np.cbrt(x)
  grad: x.grad = y.grad / (3 * y) / y

_exp:
  <<: *unary
  numpy: y = np.exp(x)
  grad: x.grad = y.grad * y

_exp2:
  <<: *unary
  numpy: y = np.exp2(x)
  grad: x.grad = y.grad * y * math.log(2)

_expm1:
  <<: *unary
  numpy: y = np.expm1(x)
  grad: x.grad = y.grad * np.exp(x)

_log:
  <<: *unary
  numpy: y = np.log(x)
  grad: x.grad = y.grad / x

_log2:
  <<: *unary
  numpy: y = np.log2(x)
  grad: x.grad = y.grad / x / math.log(2)

_log10:
  <<: *unary
  numpy: y = np.log10(x)
  grad: x.grad = y.grad / x / math.log(10)

_log1p:
  <<: *unary
  numpy: y = np.log1p(x)
  grad: x.grad = y.grad / (1 + x)

_sin:
  <<: *unary
  numpy: y = np.sin(x)
  grad: x.grad = y.grad * np.cos(x)

_cos:
  <<: *unary
  numpy: y = np.cos(x)
  grad: x.grad = -y.grad * np.sin(x)

_tan:
  <<: *unary
  numpy: y = np.tan(x)
  grad: x.grad = y.grad * (1 + y * y)

_arcsin:
  <<: *unary
  numpy: y = np.arcsin(x)
  grad: x.grad = y.grad / np.sqrt((1 - x) * (1 + x))

_arccos:
  <<: *unary
  numpy: y = np.arccos(x)
  grad: x.grad = -y.grad / np.sqrt((1 - x) * (1 + x))

_arctan:
  <<: *unary
  numpy: y = np.arctan(x)
  grad: x.grad = y.grad / (1 + x * x)

_sinh:
  <<: *unary
  numpy: y = np.sinh(x)
  grad: x.grad = y.grad * np.cosh(x)

_cosh:
  <<: *unary
  numpy: y = np.cosh(x)
  grad: x.grad = y.grad * np.sinh(x)

_tanh:
  <<: *unary
  numpy: y = np.tanh(x)
  grad: x.grad = y.grad * (4 * ops._expit(2 * x) * ops._expit(-2 * x))

_arcsinh:
  <<: *unary
  numpy: y = np.arcsinh(x)
  grad: x.grad = y.grad / np.hypot(x, 1)

_arccosh:
  <<: *unary
  numpy: y = np.arccosh(x)
  grad: x.grad = y.grad / np.sqrt(x - 1) / np.sqrt(x + 1)
  examples: ["x=[1.5, 2.0, 7.0]"]

_arctanh:
  <<: *unary
  numpy: y = np.arctanh(x)
  grad: x.grad = y.grad / ((1 - x) * (1 + x))

_degrees:
  <<: *unary
  numpy: y = np.degrees(x)
  grad: x.grad = np.degrees(y.grad)

_rad2deg:
  <<: *unary
  numpy: y = np.rad2deg(x)
  grad: x.grad = np.degrees(y.grad)

_radians:
  <<: *unary
  numpy: y = np.radians(x)
  grad: x.grad = np.radians(y.grad)

_deg2rad:
  <<: *unary
  numpy: y = np.deg2rad(x)
  grad: x.grad = np.radians(y.grad)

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

# SciPy's ufuncs of these names are traced as these too.
_erf:
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = erf(x)

_erfc:
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = erfc(x)

_expit:
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = sigmoid(x)

_add: &binary
  args:
    a: tensor[...]
    b: tensor[...]
  returns:
    y: tensor[...]
  dtype_formats: floating
  imports: [math, slopes]
  numpy: y = np.add(a, b)
  grad: |
    a.grad = y.grad
    b.grad = y.grad

_subtract:
  <<: *binary
  numpy: y = np.subtract(a, b)
  grad: |
    a.grad = y.grad
    b.grad = -y.grad

_multiply:
  <<: *binary
  numpy: y = np.multiply(a, b)
  grad: |
    a.grad = y.grad * b
    b.grad = y.grad * a

_divide:
  <<: *binary
  numpy: y = np.divide(a, b)
  grad: |
    a.grad = y.grad / b
    b.grad = -(y.grad * y) / b

_power:
  <<: *binary
  numpy: y = np.power(a, b)
  grad: |
    a.grad = slopes.power_in_base(y.grad, a, b)
    b.grad = slopes.power_in_exponent(y.grad, a, y)

_float_power:
  <<: *binary
  numpy: y = np.float_power(a, b)
  grad: |
    a.grad = slopes.power_in_base(y.grad, a, b)
    b.grad = slopes.power_in_exponent(y.grad, a, y)

_remainder:
  <<: *binary
  numpy: y = np.remainder(a, b)
  grad: |
    a.grad = y.grad
    b.grad = -y.grad * (a // b)

_fmod:
  <<: *binary
  numpy: y = np.fmod(a, b)
  grad: |
    a.grad = y.grad
    b.grad = -y.grad * np.rint((a - y) / b)

_copysign:
  <<: *binary
  numpy: y = np.copysign(a, b)
  grad: |
    a.grad = y.grad * np.sign(a) * np.sign(y)
    b.grad = 0

_heaviside:
  <<: *binary
  numpy: y = np.heaviside(a, b)
  grad: |
    a.grad = 0
    b.grad = np.where(a == 0, y.grad, 0)

_nextafter:
  <<: *binary
  numpy: y = np.nextafter(a, b)
  grad: |
    a.grad = y.grad
    b.grad = 0

_maximum:
  <<: *binary
  numpy: y = np.maximum(a, b)
  grad: |
    a.grad = np.where(a < b, 0, np.where(a == b, y.grad / 2, y.grad))
    b.grad = np.where(b < a, 0, np.where(a == b, y.grad / 2, y.grad))

_minimum:
  <<: *binary
  numpy: y = np.minimum(a, b)
  grad: |
    a.grad = np.where(a > b, 0, np.where(a == b, y.grad / 2, y.grad))
    b.grad = np.where(b > a, 0, np.where(a == b, y.grad / 2, y.grad))

_fmax:
  <<: *binary
  numpy: y = np.fmax(a, b)
  grad: |
    a.grad = np.where((a == y) | np.isnan(b), np.where(a == b, y.grad / 2, y.grad), 0)
    b.grad = np.where(b == y, np.where(a == b, y.grad / 2, y.grad), 0)

_fmin:
  <<: *binary
  numpy: y = np.fmin(a, b)
  grad: |
    a.grad = np.where((a == y) | np.isnan(b), np.where(a == b, y.grad / 2, y.grad), 0)
    b.grad = np.where(b == y, np.where(a == b, y.grad / 2, y.grad), 0)

_hypot:
  <<: *binary
  numpy: y = np.hypot(a, b)
  grad: |
    a.grad = slopes.hypot_in_side(y.grad, a, y)
    b.grad = slopes.hypot_in_side(y.grad, b, y)

_arctan2:
  <<: *binary
  numpy: y = np.arctan2(a, b)
  grad: |
    a.grad = y.grad * (b / np.hypot(a, b)) / np.hypot(a, b)
    b.grad = -y.grad * (a / np.hypot(a, b)) / np.hypot(a, b)

_logaddexp:
  <<: *binary
  numpy: y = np.logaddexp(a, b)
  grad: |
    a.grad = y.grad * ops._expit(slopes.gap(a, b))
    b.grad = y.grad * ops._expit(slopes.gap(b, a))

_logaddexp2:
  <<: *binary
  numpy: y = np.logaddexp2(a, b)
  grad: |
    a.grad = y.grad * ops._expit(slopes.gap(a, b) * math.log(2))
    b.grad = y.grad * ops._expit(slopes.gap(b, a) * math.log(2))

_floor_divide:
  <<: *step
  args:
    a: tensor[...]
    b: tensor[...]
  numpy: y = np.floor_divide(a, b)
