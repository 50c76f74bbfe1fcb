# Ops that show what their body received.
attributes:
  args:
    i: {dtype: int, default: 0}
    f: {dtype: float, default: 0.5}
    b: {dtype: bool, default: false}
    n: {dtype: number, default: 1}
    s: {dtype: str, default: mean}
    t: {dtype: TypeId, default: float32}
    ints: {dtype: "tuple[int]", default: ()}
    floats: {dtype: "list[float]", default: ()}
    maybe: {dtype: int, default: None}
    anything: {dtype: any, default: None}
    axes: {dtype: "tuple[int]", default: (), type_cast: "int, tensor"}
    count: {dtype: int, default: 0, type_cast: "float, bool, tensor, tuple[int]"}
    pair: {dtype: "tuple[int]", default: 1, arg_handler: to_pair}
    strides: {dtype: "tuple[int]", default: 1, arg_handler: to_strides}
    mode: {dtype: int, default: "'same'", arg_handler: str_to_enum}
    code: {dtype: int, default: None, arg_handler: dtype_to_type_id}
  returns:
    seen: any
  numpy: |
    seen = dict(i=i, f=f, b=b, n=n, s=s, t=t, ints=ints, floats=floats, maybe=maybe)
    seen.update(anything=anything, axes=axes, count=count, pair=pair, strides=strides)
    seen.update(mode=mode, code=code)

uncast:
  <<: &pair
    args: {a: tensor, b: tensor}
    returns: {dtypes: any}
    numpy: dtypes = f"{a.dtype.name} {b.dtype.name}"
grouped:
  <<: *pair
  args_signature: {dtype_group: "(a, b)"}
grouped_written:
  <<: *pair
  args_signature: {dtype_group: "(a, b)", rw_write: a}
both_written:
  <<: *pair
  args_signature: {dtype_group: "(a, b)", rw_write: "a, b"}
rows_floating: {<<: *pair, dtype_formats: floating}
rows_any: {<<: *pair, dtype_formats: any}
rows_wide: {<<: *pair, dtype_formats: [float32, float64, int64]}
rows_signs: {<<: *pair, dtype_formats: [int16, uint16]}
rows_indexed: {<<: *pair, dtype_formats: "floating, index ->"}
rows_mixed: {<<: *pair, dtype_formats: ["float32, float64 ->", "float32, float32 ->"]}

stack_and_count:
  args:
    xs: {dtype: "tuple[tensor]", type_cast: tensor}
  returns:
    y: tensor
    parts: tuple[tensor]
    count: int
  dtype_formats: floating
  numpy: |
    y = np.stack(xs)
    parts = [x * 2 for x in xs]
    count = len(xs)

zero_all:
  args:
    xs: tuple[tensor]
  args_signature: {rw_write: xs}
  numpy: |
    for x in xs:
        x[...] = 0

bump:
  args:
    x: tensor
  args_signature: {rw_write: x}
  returns:
    x: tensor
    y: {dtype: tensor, shape: x.shape}
  numpy: |
    x += 1
    y = x * 2

keep_old:
  args: {a: tensor, g: tensor}
  args_signature: {rw_write: a}
  returns: {a: tensor, old: tensor, first: tensor}
  numpy: |
    old, first = a, a[:1]
    a = a * g

multiply_in_place:
  args: {a: tensor, g: tensor}
  args_signature: {rw_write: a}
  numpy: a *= g

all_positive:
  args:
    x: tensor[...]
  returns: {answer: bool}
  vmap: elementwise
  numpy: answer = bool((x > 0).all())

grow:
  args:
    items: list[int]
  returns: {size: int}
  numpy: |
    items.append(0)
    size = len(items)

sum_over:
  args: {x: tensor, axis: int}
  returns: {y: tensor}
  numpy: y = x.sum(axis)

own_out:
  args: {x: tensor, out: tensor}
  returns: {y: tensor}
  numpy: y = x + out

ones:
  args:
    dtype: {dtype: TypeId, default: None}
  returns: {y: tensor}
  dtype_formats: "-> dtype"
  numpy: y = np.ones(2)

declared:
  args:
    x: tensor[..., 3]
    mode: {dtype: str, default: fast, prim_init: true}
    sizes: {dtype: "list[int]", default: [1], prim_init: true}
    exact: {dtype: bool, default: false}
    order: {dtype: int, default: 2}
  returns:
    y: tensor[...]
  dtype_formats: [float32, float64]
  labels: {side_effect_mem: true}

masked_log:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.ma.log(x)
