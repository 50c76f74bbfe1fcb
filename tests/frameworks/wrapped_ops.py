"""The one package that the tests of pandas, xarray, Dask and other foreign arrays share."""

import functools

SPECS = """
axpy:
  args:
    x: tensor
    y: {dtype: tensor, default: None}
    alpha: {dtype: float, default: 1.0, prim_init: true}
  returns: {z: tensor}
  formula: z = alpha * x if y is None else alpha * x + y
add:  # not NumPy's, though pandas would take it for that by its name
  args: {x: tensor, y: tensor}
  returns: {z: tensor}
  dtype_formats: [float32, float64, int64]
  formula: z = x + 2 * y
powers:
  args: {x: tensor}
  returns: {square: tensor, cube: tensor, positive: tensor}
  dtype_formats: ["floating -> floating, floating, bool"]
  formula: |
    square = x * x
    cube = x * x * x
    positive = x > 0
total:
  args: {xs: "tuple[tensor]"}
  returns: {y: tensor}
  vmap: elementwise
  numpy: y = sum(xs) / 2
picky:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: floating
  vmap: elementwise
  numpy: |
    assert np.size(x) and (np.asarray(x) > 1).all(), "ran on made-up data"
    y = np.log(x - 1)
centre:
  args:
    x: tensor[..., n]
    weight: {dtype: "tensor[..., n]", default: None}
    axis: {dtype: int, default: -1, prim_init: true}
  returns: {y: "tensor[..., n]", level: "tensor[...]"}
  along: axis
  formula: |
    weighted = x if weight is None else x * weight
    level = mean(weighted)
    y = weighted - level
lagged:
  args:
    x: tensor[..., n]
    lag: {dtype: int, prim_init: true}
    axis: {dtype: int, default: -1, prim_init: true}
  returns: {y: "tensor[..., n - lag]"}
  along: axis
  requires: [1 <= lag <= n]
  numpy: y = x[..., lag:] - x[..., :-lag]
weigh:
  args: {x: "tensor[..., n]", weight: "tensor[n]", axis: int}
  returns: {y: "tensor[..., n]"}
  along: axis
  formula: y = x * weight
smoothed:
  args: {x: "tensor[..., n]", taps: "tensor[k]"}
  returns: {y: "tensor[..., n]"}
  dtype_formats: float64
  numpy: y = np.apply_along_axis(np.convolve, -1, x, taps)[..., :n]
scaled:
  args: {x: "tensor[..., n]", by: "tensor[...]", axis: {dtype: int, default: -1}}
  returns: {y: "tensor[..., n]"}
  along: axis
  formula: y = by * x / max(x)
product:
  args: {a: "tensor[..., m, k]", b: "tensor[..., k, n]"}
  returns: {c: "tensor[..., m, n]"}
  dtype_formats: floating
  numpy: c = a @ b
flipped:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.flip(x)
noisy:
  args: {x: "tensor[...]"}
  returns: {y: "tensor[...]"}
  labels: {side_effect_hidden: true}
  numpy: y = x + np.random.default_rng(0).random(x.shape)
same:
  args: {x: "tensor[...]"}
  returns: {y: "tensor[...]"}
  numpy: y = x
twins:
  args: {x: "tensor[...]"}
  returns: {a: "tensor[...]", b: "tensor[...]"}
  numpy: a = b = x + 1
filled:
  args: {x: "tensor[...]", value: float}
  returns: {y: "tensor[...]"}
  numpy: y = np.broadcast_to(np.float64(value), x.shape)
backwards:
  args: {x: "tensor[..., n]"}
  returns: {y: "tensor[..., n]"}
  numpy: y = x[..., ::-1]
looked_up:
  args: {x: "tensor[...]", table: any}
  returns: {y: "tensor[...]"}
  numpy: y = table["y"]
spelled:
  args: {x: "tensor[...]", value: any}
  returns: {y: "tensor[...]"}
  dtype_formats: float64
  numpy: y = x * 0 + len(repr(value))
bump:
  args: {x: tensor, by: tensor}
  args_signature: {rw_write: x}
  returns: {x: tensor}
  formula: x = x + by
"""


@functools.cache
def build(builder):
    return builder(SPECS, native=False)
