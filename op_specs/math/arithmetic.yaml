add: &binary
  doc: |
    The sum of two tensors, which broadcast. For bools it is their `or`.

    >>> add(np.array([1, 2], "int32"), 10)
    array([11, 12], dtype=int32)
  args:
    input: tensor[...]
    other: tensor[...]
  returns:
    output: tensor[...]
  dtype_formats: any
  vmap: elementwise
  numpy: output = np.add(input, other)

mul:
  <<: *binary
  doc: |
    The product of two tensors, which broadcast. For bools it is their `and`.

    >>> mul(np.array([1, 2]), 0.5)
    array([0.5, 1. ])
  numpy: output = np.multiply(input, other)

sub: &of_x_and_y
  <<: *binary
  doc: |
    `x - y`, for tensors that broadcast.

    >>> sub(10, np.array([1, 2]))
    array([9, 8])
  args:
    x: tensor[...]
    y: tensor[...]
  dtype_formats: numeric
  numpy: output = np.subtract(x, y)

real_div:
  <<: *of_x_and_y
  doc: |
    `x / y`, for tensors that broadcast. A quotient of integers is an integer, rounded toward zero.

    >>> real_div(np.array([7, -7]), 2)
    array([ 3, -3])
    >>> real_div(np.array([7, -7]), 2.0)
    array([ 3.5, -3.5])
  numpy: output = (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else np.divide(x, y)

mod:
  <<: *of_x_and_y
  doc: |
    The remainder of `x / y` with the sign of `x`, as in C and unlike Python's `%`.

    >>> mod(np.array([7, -7]), 3)
    array([ 1, -1])
  dtype_formats: real
  numpy: output = np.fmod(x, y)

div_no_nan:
  <<: *binary
  doc: |
    `x1 / x2`, but 0 where `x2` is 0. Both gradients are 0 there too.

    >>> div_no_nan(np.array([1.0, 0.0, 3.0]), np.array([0.0, 0.0, 2.0]))
    array([0. , 0. , 1.5])
  args:
    x1: tensor[...]
    x2: tensor[...]
  dtype_formats: [floating, complex]
  # Guarding the operands, not the quotient, keeps warnings out and the gradients finite.
  numpy: |
    by_zero = x2 == 0
    output = np.where(by_zero, 0, x1) / np.where(by_zero, 1, x2)

reciprocal:
  <<: *binary
  doc: |
    `1 / input`. Integers and bools give float32.

    >>> reciprocal(np.array([2, -4]))
    array([ 0.5 , -0.25], dtype=float32)
  args:
    input: tensor[...]
  dtype_formats: [floating, complex, integer -> float32, bool -> float32]
  numpy: output = np.divide(1, input)

addn:
  doc: |
    The sum of one or more tensors of the same shape.

    >>> addn((np.array([1, 2]), np.array([10, 20]), np.array([100, 200])))
    array([111, 222])
  class: {name: AddN}
  args:
    x: tuple[tensor]
  returns:
    output: tensor
  requires:
    - len(x) > 0
    - all(t.shape == x[0].shape for t in x)
  dtype_formats: any
  imports: [functools]
  # A sum in 16-bit floats would stall after a few hundred terms.
  numpy: |
    first = x[0].astype("float32") if x[0].dtype.name in ("float16", "bfloat16") else x[0]
    output = functools.reduce(np.add, x[1:], first) if len(x) > 1 else x[0].copy()
  examples:
    - x=(tensor[2, 3], tensor[2, 3], tensor[2, 3])
    - x=(tensor[4],)
