concat:
  doc: |
    Joins tensors along an axis that they have. Their other dimensions must agree.

    >>> concat((np.array([1, 2]), np.array([3])))
    array([1, 2, 3])
  args:
    tensors: tuple[tensor]
    axis: {dtype: int, default: 0, prim_init: true}
  returns:
    output: tensor
  requires:
    - len(tensors) > 0
    - all(t.ndim == tensors[0].ndim for t in tensors)
    - -tensors[0].ndim <= axis < tensors[0].ndim
  dtype_formats: any
  numpy: output = np.concatenate(tensors, axis)
  examples:
    - tensors=(tensor[2, 3], tensor[1, 3])
    - tensors=(tensor[3, 3], tensor[3, 0], tensor[3, 2]), axis=-1

stack:
  doc: |
    Joins tensors of one shape along a new axis.

    >>> stack((np.array([1, 2]), np.array([3, 4])), axis=1)
    array([[1, 3],
           [2, 4]])
  args:
    input_x: tuple[tensor]
    axis: {dtype: int, default: 0, prim_init: true}
  returns:
    output: tensor
  requires:
    - len(input_x) > 0
    - all(t.shape == input_x[0].shape for t in input_x)
    - -input_x[0].ndim - 1 <= axis <= input_x[0].ndim
  dtype_formats: any
  numpy: output = np.stack(input_x, axis)
  examples:
    - input_x=(tensor[2, 3], tensor[2, 3], tensor[2, 3]), axis=-2
    - input_x=(tensor[2],)

split:
  doc: |
    Cuts a tensor into `output_num` equal parts along an axis. The parts are views.

    >>> split(np.arange(4), output_num=2)
    (array([0, 1]), array([2, 3]))
  args:
    input_x: tensor
    axis: {dtype: int, default: 0, prim_init: true}
    output_num: {dtype: int, default: 1, prim_init: true}
  returns:
    output: tuple[tensor]
  requires:
    - -input_x.ndim <= axis < input_x.ndim
    - output_num > 0
    - input_x.shape[axis] % output_num == 0
  dtype_formats: any
  view: true
  numpy: output = np.split(input_x, output_num, axis)
  examples:
    - input_x=tensor[2, 6], axis=-1, output_num=3
    - input_x=tensor[3]

unstack:
  doc: |
    The slices of a tensor along an axis, as views without that axis.

    `num`, if given, must be their number. Inference needs it where that size is unknown.

    >>> unstack(np.array([[1, 2], [3, 4]]), axis=1)
    (array([1, 3]), array([2, 4]))
  args:
    input_x: tensor
    axis: {dtype: int, default: 0, prim_init: true}
    num: {dtype: int, default: None, prim_init: true}
  returns:
    output: tuple[tensor]
  requires:
    - -input_x.ndim <= axis < input_x.ndim
    - num is None or num == input_x.shape[axis]
  dtype_formats: any
  view: true
  numpy: |
    slices = np.moveaxis(input_x, axis, 0)
    output = [slices[i, ...] for i in range(slices.shape[0] if num is None else num)]
  examples:
    - input_x=tensor[2, 3], axis=-1, num=3
    - input_x=tensor[2], num=2

tile:
  doc: |
    Repeats a tensor `dims[i]` times along each axis i.

    The shorter of `dims` and the shape gets ones in front.

    >>> tile(np.array([1, 2]), (2, 2))
    array([[1, 2, 1, 2],
           [1, 2, 1, 2]])
  args:
    input: tensor
    dims: {dtype: "tuple[int]", type_cast: tensor}
  returns:
    output: tensor
  requires: all(count >= 0 for count in dims)
  dtype_formats: any
  numpy: output = np.tile(input, dims)
  examples:
    - input=tensor[2, 3], dims=(2, 1, 2)
    - input=tensor[2, 3], dims=(2,)

pad:
  doc: |
    Surrounds a tensor with zeros. `paddings` has a pair (before, after) for each axis.

    >>> pad(np.array([[1, 2]]), ((1, 0), (0, 2)))
    array([[0, 0, 0, 0],
           [1, 2, 0, 0]])
  args:
    input_x: tensor
    paddings: {dtype: any, prim_init: true}
  returns:
    y: tensor
  requires:
    - len(paddings) == input_x.ndim
    - all(len(pair) == 2 and min(pair) >= 0 for pair in paddings)
  dtype_formats: any
  numpy: y = np.pad(input_x, paddings) if len(paddings) else input_x.copy()
  examples:
    - input_x=tensor[2, 3], paddings=((1, 0), (2, 1))

meshgrid:
  doc: |
    For each of several vectors, its coordinate at every point of the grid that they span.

    With `indexing="ij"` vector i runs along axis i; `"xy"` swaps the first two axes.

    >>> meshgrid((np.array([1, 2, 3]), np.array([7])))
    (array([[1, 2, 3]]), array([[7, 7, 7]]))
  args:
    inputs: tuple[tensor]
    indexing: {dtype: str, default: "'xy'", prim_init: true}
  returns:
    outputs: tuple[tensor]
  requires:
    - len(inputs) > 0
    - all(t.ndim <= 1 for t in inputs)
    - indexing in ("xy", "ij")
  dtype_formats: any
  numpy: outputs = np.meshgrid(*inputs, indexing=indexing)
  examples:
    - inputs=(tensor[2], tensor[3], tensor[4])
    - inputs=(tensor[2], tensor[3]), indexing="ij"
