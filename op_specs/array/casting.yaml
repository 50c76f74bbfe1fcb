cast:
  doc: |
    A copy in another dtype, converted as by NumPy's `astype`: floats are cut toward zero.

    >>> cast(np.array([1.7, -1.7]), np.int32)
    array([ 1, -1], dtype=int32)
  args:
    input_x: tensor[...]
    dtype: TypeId
  returns:
    output: tensor[...]
  dtype_formats: any -> dtype
  numpy: output = input_x.astype(dtype)
  examples:
    - input_x=tensor[2, 3], dtype="complex128"

type_as:
  doc: |
    A copy of `input` in the dtype of `other`, whose shape and values do not matter.

    >>> type_as(np.array([1, 2]), np.zeros(5, np.float32))
    array([1., 2.], dtype=float32)
  args:
    input: tensor
    other: tensor
  returns:
    output: tensor
  dtype_formats:
    - any, numeric -> numeric
    - any, bool -> bool
  numpy: output = input.astype(other.dtype)
  examples:
    - input=tensor[2, 3], other=tensor[4]

scalar_cast:
  doc: |
    The Python number that `input_x` becomes in the dtype `input_y`.

    >>> scalar_cast(-2.7, np.int32), scalar_cast(0.1, np.float16)
    (-2, 0.0999755859375)
  args:
    input_x: {dtype: number, type_cast: tensor}
    input_y: TypeId
  returns:
    output: number
  requires: input_y not in ("complex64", "complex128")
  numpy: |
    if isinstance(input_x, int | float):
        output = np.array(input_x).astype(input_y).item()
    else:  # an unknown size, under inference
        output = input_x if input_y.kind in "iu" else 1.0 * input_x
  examples:
    - input_x=-2.7, input_y="int32"
    - input_x=3, input_y="float32"

scalar_to_tensor:
  doc: |
    A Python number as a tensor of rank 0.

    >>> scalar_to_tensor(3)
    array(3., dtype=float32)
  args:
    x: number
    dtype: {dtype: TypeId, default: float32}
  returns:
    output: {dtype: tensor, shape: ()}
  dtype_formats: -> dtype
  numpy: output = np.array(x).astype(dtype)
  examples:
    - x=3
    - x=-2.5, dtype="int32"

tuple_to_array:
  doc: |
    Python numbers as a vector: float32 if any of them is a float, and int32 otherwise.

    >>> tuple_to_array((1, 2, 3))
    array([1, 2, 3], dtype=int32)
  args:
    input_x: tuple[number]
  returns:
    output: tensor
  imports: [ranges]
  numpy: output = ops._vector(input_x, "int32" if ranges.are_whole(*input_x) else "float32")
  examples:
    - input_x=(1, 2, 3)
    - input_x=(0.5, 2.0)

_vector:
  doc: Unlike np.array, it takes unknown sizes.
  args:
    values: tuple[number]
    dtype: TypeId
  returns:
    y: {dtype: tensor, shape: len(values)}
  dtype_formats: -> dtype
  numpy: |
    try:
        y = np.array(values, dtype)
    except OverflowError:
        raise ValueError(f"the values must fit in {dtype}") from None
  examples:
    - values=(2, 3), dtype="int64"
