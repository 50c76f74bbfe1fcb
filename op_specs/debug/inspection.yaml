tensor_dump:
  doc: |
    Writes `input_x` to `file` in NumPy's format, adding `.npy` and making folders as needed.

    `file` may also be an open binary file. Under vmap it writes the whole batch, which comes
    first. bfloat16 is written as float32.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tensor_dump(f"{folder}/x", np.arange(3))
    ...     np.load(f"{folder}/x.npy")
    array([0, 1, 2])
  args:
    file: any
    input_x: tensor
  returns: {}
  labels:
    side_effect_io: true
  imports: [dumps]
  numpy: dumps.save(file, input_x)
  vmap: dumps.whole_batch
  non-differentiable: true
  examples:
    - file=__import__("io").BytesIO(), input_x=tensor[2, 3]

dump_gradient:
  doc: |
    Returns `x`, and in the backward pass writes its cotangent to `path`, as `tensor_dump` does.

    >>> import opgen, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = opgen.grad(lambda x: 3 * dump_gradient(f"{folder}/g", x))(1.0)
    ...     np.load(f"{folder}/g.npy")
    array(3.)
  args:
    path: any
    x: tensor
    input_output: {dtype: str, default: "'out'"}
  requires: input_output in ("in", "out")
  returns:
    output: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  labels:
    side_effect_backprop_mem: true
  numpy: output = x.copy()
  vmap: elementwise
  # Under vmap, a cotangent that all items share would lack the batch that x has.
  grad: |
    ops.tensor_dump(path, ops._full_like(x, output.grad))
    x.grad = output.grad
  examples:
    - path=__import__("io").BytesIO(), x=tensor[2, 3]

insert_gradient_of:
  doc: |
    Returns `x`, and in the backward pass puts its cotangent through the hook `f`.

    The hook gets an array, and under vmap one item at a time. If it returns None, the cotangent
    stays as it is.

    >>> import opgen
    >>> clipped = InsertGradientOf(lambda g: np.clip(g, -1, 1))
    >>> opgen.grad(lambda x: 5 * clipped(x))(2.0)
    np.float64(1.0)
  args:
    f: {dtype: any, prim_init: true}
    x: tensor
  returns:
    output: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  labels:
    side_effect_backprop_mem: true
  numpy: output = x.copy()
  grad: x.grad = ops._hooked(f, ops._full_like(x, output.grad))
  examples:
    - "f=np.positive, x=tensor[2, 3]"

_hooked:
  args:
    f: any
    x: tensor
  returns:
    output: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  labels:
    side_effect_io: true
  imports: [dumps]
  numpy: output = dumps.through_hook(f, x)
  vmap: loop
  examples:
    - "f=np.positive, x=tensor[2, 3]"

assert_:
  doc: |
    Raises AssertionError unless all of `condition` holds.

    The message shows up to `summarize` elements of each array in `input_data`, or all if it is -1.

    >>> try:
    ...     assert_(np.array([True, False]), [np.arange(5)])
    ... except AssertionError as error:
    ...     print(error)
    Assert failed, with int64[5] = [0, 1, 2, ...]
  class: {name: Assert}
  args:
    condition: tensor
    input_data: {dtype: "tuple[tensor]", default: ()}
    summarize: {dtype: int, default: 3, prim_init: true}
  requires: summarize >= -1
  returns: {}
  labels:
    side_effect_io: true
  imports: [dumps]
  numpy: dumps.check(condition, input_data, summarize)
  vmap: dumps.all_items
  non-differentiable: true
  examples:
    - "condition=np.array(True), input_data=(tensor[2],)"

stop_gradient:
  doc: |
    Returns the values of `x`, which count as constants in every derivative.

    >>> import opgen
    >>> opgen.grad(lambda x: x * stop_gradient(x))(3.0)
    np.float64(3.0)
  args:
    x: tensor[...]
  returns:
    output: {dtype: "tensor[...]", result_type: x.dtype}
  numpy: output = x.copy()
  non-differentiable: true
