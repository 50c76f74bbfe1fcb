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
