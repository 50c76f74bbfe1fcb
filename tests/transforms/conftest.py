import pytest

SPECS = """
scale:
  args:
    x: tensor[..., n]
    weight: tensor[n]
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
    total: tensor[...]
  along: axis
  requires: x.ndim <= 2
  dtype_formats: [float32, float64]
  formula: |
    y = x * weight / sqrt(sum(x * x))
    total = sum(x * weight)
step:
  args: {x: tensor, change: tensor}
  args_signature: {rw_write: x}
  returns: {x: tensor}
  dtype_formats: float64
  formula: x = x + change
numpy_step:
  args: {x: tensor, change: tensor}
  args_signature: {rw_write: x}
  returns: {x: tensor}
  numpy: x += change
windows:
  args:
    x: tensor[..., n]
    window: int
  returns:
    y: tensor[..., n - window + 1]
  requires: 1 <= window <= n
  dtype_formats: float64
  cython: |
    for i in range(n - window + 1):
        for j in range(window):
            y[i] += x[i + j]
bessel:
  args: {x: tensor}
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: [float32, float64]
  imports: [scipy.special]
  numpy: y = scipy.special.j0(x)
  vmap: elementwise
  grad: x.grad = -y.grad * scipy.special.j1(x)
centred:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = ops.bessel(x) - x.mean(0)
halves:
  args: {x: tensor}
  returns:
    parts: tuple[tensor]
  numpy: parts = np.split(x * x, 2)
straight_through: &straight
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.round(x)
  grad: x.grad = y.grad
written_rule:
  <<: *straight
  vmap: rules.rounded
frozen:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = 2 * x
  non-differentiable: true
opaque: &opaque
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.asarray(x).cumsum()
opaque_with_grad:
  <<: *opaque
  returns:
    y:
      dtype: tensor
      shape: (x.size,)
      result_type: x.dtype
  vmap: loop
  grad: x.grad = np.asarray(y.grad)[::-1].cumsum()[::-1]
refuses_vmap:
  <<: *opaque
  vmap: unsupported
half_a_grad:
  args: {a: tensor, b: tensor}
  returns: {y: tensor}
  numpy: y = a * b
  grad: a.grad = y.grad * b
traced_product: &product
  args: {a: tensor, b: tensor}
  returns: {y: tensor}
  numpy: y = a * b
looped_product: {<<: *product, vmap: loop}
elementwise_product: {<<: *product, vmap: elementwise}
written_product: {<<: *product, vmap: rules.product}
formula_product:
  args: {a: tensor, b: tensor}
  returns: {y: tensor}
  dtype_formats: float64
  formula: y = a * b
half_a_formula:
  args: {a: tensor, b: tensor}
  returns: {y: tensor}
  dtype_formats: float32
  formula: y = a * b
  grad: a.grad = y.grad * b
largest:
  args: {x: "tensor[n]"}
  returns: {y: tensor, index: tensor}
  numpy: index = np.argmax(x, keepdims=True); y = x[index]
  grad: x.grad = (np.arange(n) == index) * y.grad
picked:
  args: {table: tensor, index: tensor}
  returns: {y: tensor}
  numpy: y = np.sin(table)[index] + table[index]
positives:
  args: {x: tensor}
  returns:
    y:
      dtype: tensor
      shape: (None,)
      result_type: x.dtype
  numpy: y = x[x > 0]
shape_of:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.array(x.shape)
counted:
  args: {x: tensor}
  returns:
    y: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  imports: [rules]
  numpy: |
    rules.calls.append(x)
    y = x + 1
aliased:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: |
    y = x * 1
    for row in y:
        row *= 2
accumulated:
  args: {x: tensor, w: tensor}
  returns: {y: tensor}
  numpy: |
    y = x * 1
    y += w
dropout: &dropout
  args: {x: tensor}
  returns:
    y: {dtype: tensor, shape: x.shape}
  labels: {side_effect_hidden: true}
  vmap: loop
  numpy: y = x * np.random.default_rng().random(x.shape)
dropout_with_grad:
  <<: *dropout
  grad: x.grad = y.grad * y / x
damped:
  args: {x: tensor, rate: float, count: int}
  returns: {y: tensor}
  requires: 0 <= rate < 1
  dtype_formats: float64
  formula: y = x * rate ** count
leading:
  args: {x: tensor, count: int}
  returns:
    y: {dtype: tensor, shape: "(count,)", result_type: x.dtype}
  numpy: y = x[:count]
declared:
  args:
    x: tensor[..., n]
  returns:
    y: tensor[..., 2 * n]
  dtype_formats: float32
"""
RULES = """
import numpy as np

calls = []

def product(a, b):
    a, b = (v[..., None] if axis is None else np.moveaxis(v, 0, -1) for v, axis in (a, b))
    return a * b, -1

def rounded(x):
    value, axis = x
    return np.moveaxis(np.round(np.asarray(value)), axis, -1), -1
"""


@pytest.fixture(scope="session")
def mine(builder):
    return builder(SPECS, files={"op_specs/rules.py": RULES}, shared_as="transforms_ops")
