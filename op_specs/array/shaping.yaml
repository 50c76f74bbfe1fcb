reshape:
  doc: |
    The same elements, in row-major order, in another shape. One size may be -1, for what is left.

    The result is a view where the memory layout allows.

    >>> reshape(np.arange(6), (2, -1))
    array([[0, 1, 2],
           [3, 4, 5]])
  args:
    input: tensor
    shape: {dtype: "tuple[int]", type_cast: tensor}
  returns:
    output: tensor
  requires: all(size >= -1 for size in shape)
  dtype_formats: any
  view: true
  numpy: output = np.reshape(input, shape)
  examples:
    - input=tensor[2, 3, 2], shape=(3, -1)

expand_dims:
  doc: |
    A view with a new axis of size 1, which is `axis` in the result.

    >>> expand_dims(np.zeros((2, 3)), -1).shape
    (2, 3, 1)
  args:
    input_x: tensor
    axis: {dtype: int, type_cast: tensor}
  returns:
    output: tensor
  requires: -input_x.ndim - 1 <= axis <= input_x.ndim
  dtype_formats: any
  view: true
  numpy: output = np.expand_dims(input_x, axis)
  examples:
    - input_x=tensor[2, 3], axis=1
    - input_x=tensor[2], axis=-1

squeeze:
  doc: |
    A view without those of the given axes that have size 1. No axes means all of them.

    Unlike in `np.squeeze`, an axis of another size is no error: it stays.

    >>> squeeze(np.zeros((1, 3, 1))).shape, squeeze(np.zeros((1, 3, 1)), -1).shape
    ((3,), (1, 3))
  args:
    input: tensor
    axis:
      dtype: tuple[int]
      default: ()
      prim_init: true
      type_cast: int
  returns:
    output: tensor
  requires: all(-input.ndim <= each < input.ndim or each in (0, -1) for each in axis)
  dtype_formats: any
  view: true
  imports: [operator]
  # An unknown size may be 1. operator.index refuses it, which leaves the rank unknown.
  numpy: |
    chosen = {each % input.ndim for each in axis} if axis and input.ndim else range(input.ndim)
    output = np.squeeze(input, tuple(i for i in chosen if operator.index(input.shape[i]) == 1))
  examples:
    - input=tensor[1, 3, 1], axis=-1
    - input=tensor[1, 3, 1, 2]

transpose:
  doc: |
    A view whose axis i is the input's axis `dims[i]`.

    >>> transpose(np.zeros((2, 3, 4)), (1, -1, 0)).shape
    (3, 4, 2)
  args:
    input: tensor
    dims: tuple[int]
  returns:
    output: tensor
  requires: len(dims) == input.ndim
  dtype_formats: any
  view: true
  numpy: output = np.transpose(input, dims)
  examples:
    - input=tensor[2, 3, 4], dims=(1, -1, 0)

broadcast_to:
  doc: |
    A read-only view of a tensor, broadcast to a shape. A size of -1 keeps the input's size there.

    >>> broadcast_to(np.array([1, 2, 3]), (2, -1))
    array([[1, 2, 3],
           [1, 2, 3]])
  args:
    input: tensor
    shape: {dtype: "tuple[int]", prim_init: true, type_cast: tensor}
  returns:
    output: tensor
  requires:
    - len(shape) >= input.ndim
    - all(size >= -1 for size in shape)
    - -1 not in shape[:len(shape) - input.ndim]
  dtype_formats: any
  view: true
  numpy: |
    sizes = [input.shape[i] if size == -1 else size for i, size in enumerate(shape, -len(shape))]
    output = ops._broadcast_to(input, sizes)
  examples:
    - input=tensor[3, 1], shape=(2, -1, 4)

broadcast_gradient_args:
  doc: |
    For two shapes that broadcast, the axes of the result to sum over for each one's gradient.

    These are the axes that the shape lacks or where it has size 1. Equal shapes give none.

    >>> broadcast_gradient_args((2, 1, 4), (3, 1))
    ((1,), (0, 2))
  args:
    x_shape: {dtype: "tuple[int]", type_cast: tensor}
    y_shape: {dtype: "tuple[int]", type_cast: tensor}
  returns:
    x_axes: tuple[int]
    y_axes: tuple[int]
  requires: all(size >= 0 for size in x_shape + y_shape)
  imports: [positions]
  numpy: |
    x_axes = positions.stretched_axes(x_shape, y_shape)
    y_axes = positions.stretched_axes(y_shape, x_shape)
  examples:
    - x_shape=(2, 1, 4), y_shape=(3, 1)

tensor_shape:
  doc: |
    The shape of a tensor, as an int64 vector.

    >>> tensor_shape(np.zeros((2, 3)))
    array([2, 3])
  args:
    input_x: tensor
  returns:
    output: tensor
  dtype_formats: any -> int64
  non-differentiable: true
  numpy: output = ops._vector(input_x.shape, "int64")
  examples:
    - input_x=tensor[2, 3]
