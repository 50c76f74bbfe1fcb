hypotenuse:
  args:
    a: tensor
    b: tensor
  args_signature:
    dtype_group: (a, b)
  returns:
    y:
      dtype: tensor
      shape: np.broadcast_shapes(a.shape, b.shape)
      result_type: np.result_type(a.dtype, b.dtype)
  numpy: y = np.sqrt(a * a + b * b)
  vmap: elementwise
  function: {name: hypot}
  class: {disable: true}

chain:
  args:
    parts: {dtype: "tuple[tensor]", type_cast: tensor}
  returns:
    y: tensor
    count: {dtype: int, type_cast: tensor}
  numpy: |
    y = ops.gate(np.concatenate(parts))
    count = len(parts)

running_square:
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: float64
  imports: [sums.running]
  numpy: y = sums.running.of_squares(x)
  vmap: rules.batched_running_square
  grad: x.grad = 2 * x * np.cumsum(y.grad[::-1])[::-1]

halves:
  args:
    x: tensor
    len: {dtype: int, default: 1} # hides the built-in
  returns:
    parts: tuple[tensor]
  requires: 0 < prod(x.shape) < inf and len(x.shape) == len
  view: true
  numpy: parts = np.split(x, 2)
  vmap: loop

distinct:
  args:
    x: tensor
  returns:
    y: tensor
  numpy: y = np.unique(x)
  vmap: unsupported
  non-differentiable: true

median:
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: ()}
  imports: [statistics]
  numpy: y = statistics.median(x.tolist())
  dtype_formats: floating

convert:
  args:
    x: tensor
    to: {dtype: TypeId, default: float32, prim_init: true}
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: index -> to
  numpy: y = x.astype(to)

echo:
  args:
    size: {dtype: "tuple[int]", default: 3, prim_init: true, arg_handler: to_pair}
    flag: {dtype: bool, disable_tensor_to_scalar: true}
    extra: {dtype: any, default: None}
    rates: {dtype: "list[float]", default: [0.5]}
  returns:
    y: any
  numpy: y = size, flag, extra, rates

bag:
  args:
    table: tensor
    ids: tensor
  returns:
    y: tensor
  labels: {sparse_grad: table}
  imports: [opgen]
  numpy: y = table[ids].sum(0)
  grad: table.grad = opgen.RowTensor(ids, np.stack([y.grad] * len(ids)), table.shape)
  examples:
    - table=tensor[3, 2], ids=tensor[4].in_range(0, 3, dtype="int64")

declared:
  args:
    x: tensor
  returns:
    y: tensor
  dispatch: {enable: true}
  graph_view: true
  bprop_expander: false
  composite: true
---
declared:
  description: An op without a body.
