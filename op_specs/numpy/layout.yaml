_reshape:
  args:
    x: tensor
    shape: tuple[int]
  returns:
    y: {dtype: tensor, shape: shape, result_type: x.dtype}
  numpy: y = x.reshape(shape)
  labels: &picks {_only_picks: true}
  vmap: batching.reshape
  grad: x.grad = ops._reshape(y.grad, x.shape)
  examples:
    - x=tensor[2, 3], shape=(3, 1, 2)

_transpose:
  args:
    x: tensor
    axes: tuple[int]
  returns:
    y:
      dtype: tensor
      shape: tuple(x.shape[axis] for axis in axes)
      result_type: x.dtype
  numpy: y = x.transpose(axes)
  labels: *picks
  vmap: batching.transpose
  grad: x.grad = np.transpose(y.grad, [*map(axes.index, range(len(axes)))])
  examples:
    - x=tensor[2, 3, 4], axes=(1, 2, 0)

_broadcast_to:
  args:
    x: tensor
    shape: tuple[int]
  returns:
    y:
      dtype: tensor
      shape: shapes.broadcast(x.shape, shape)
      result_type: x.dtype
  imports: [shapes]
  numpy: y = np.broadcast_to(x, shape)
  vmap: batching.broadcast_to
  grad: x.grad = y.grad
  examples:
    - x=tensor[3, 1], shape=(2, 3, 4)

_concatenate:
  doc: The axis counts from the end.
  args:
    parts: tuple[tensor]
    axis: int
  returns:
    y:
      dtype: tensor
      shape: shapes.joined([part.shape for part in parts], axis)
      result_type: parts[0].dtype
  imports: [itertools, shapes]
  numpy: y = np.concatenate(parts, axis)
  vmap: batching.concatenate
  grad: |
    cuts = itertools.pairwise(itertools.accumulate((part.shape[axis] for part in parts), initial=0))
    parts.grad = [y.grad[(..., slice(*cut), *[slice(None)] * (-1 - axis))] for cut in cuts]
  examples:
    - parts=(tensor[2, 3], tensor[1, 3], tensor[0, 3]), axis=-2

_slice:
  doc: The key has an int or a slice for every axis, and None for new ones.
  args:
    x: tensor
    key: any
  returns:
    y:
      dtype: tensor
      shape: shapes.sliced(x.shape, key)
      result_type: x.dtype
  imports: [shapes]
  numpy: y = x[(*key, ...)]
  labels: *picks
  vmap: batching.slice_
  grad: x.grad = ops._unslice((y.grad,), (key,), x.shape)
  examples:
    - x=tensor[4, 3, 2], key=np.s_[::-2, None, 1, :]

_unslice:
  doc: The adjoint of several _slice calls, which adds each part into zeros at its key.
  args:
    parts: tuple[tensor]
    keys: any
    shape: tuple[int]
  returns:
    y:
      dtype: tensor
      shape: shape
      result_type: parts[0].dtype
  imports: [precision]
  numpy: |
    y = np.zeros(shape, precision.for_terms(parts[0].dtype, len(parts)))
    y[(*keys[0], ...)] = parts[0]
    for part, key in zip(parts[1:], keys[1:], strict=True):
        y[(*key, ...)] += part
    y = y.astype(parts[0].dtype, copy=False)
  vmap: batching.unslice
  grad: parts.grad = [ops._slice(y.grad, key) for key in keys]
  examples:
    - parts=(tensor[2, 1], tensor[3]), keys=(np.s_[::-2, None, 1], np.s_[1, :]), shape=(4, 3)

_stack:
  doc: The axis counts from the end.
  args:
    parts: tuple[tensor]
    axis: int
  returns:
    y:
      dtype: tensor
      shape: shapes.stacked([part.shape for part in parts], axis)
      result_type: parts[0].dtype
  imports: [shapes]
  numpy: y = np.stack(parts, axis)
  vmap: batching.stack
  grad: parts.grad = ops._unstack(y.grad, axis)
  examples:
    - parts=(tensor[2, 3], tensor[2, 3]), axis=-2

_unstack:
  doc: The axis counts from the end.
  args:
    x: tensor
    axis: int
  returns:
    parts:
      dtype: tuple[tensor]
      shape: "[x.shape[:axis] + x.shape[axis:][1:]] * range(x.shape[axis]).stop"
      result_type: x.dtype
  numpy: parts = tuple(np.moveaxis(x, axis, 0))
  vmap: batching.unstack
  grad: x.grad = ops._stack(parts.grad, axis)
  examples:
    - x=tensor[2, 3, 4], axis=-2

_gather:
  doc: The indices broadcast, and pick along the first axes.
  args:
    x: tensor
    indices: tuple[tensor]
  returns:
    y:
      dtype: tensor
      shape: np.broadcast_shapes(*(index.shape for index in indices)) + x.shape[len(indices):]
      result_type: x.dtype
  numpy: y = np.array(x[indices]) if max(index.ndim for index in indices) == 0 else x[indices]
  labels: *picks
  vmap: batching.gather
  grad: x.grad = ops._scatter_add(y.grad, indices, x.shape)
  examples:
    - x=tensor[3, 4, 2], indices=([[0], [2], [0]], [1, -1])

_scatter_add:
  doc: The adjoint of _gather.
  args:
    x: tensor
    indices: tuple[tensor]
    shape: tuple[int]
  returns:
    y: {dtype: tensor, shape: shape, result_type: x.dtype}
  imports: [precision]
  numpy: |
    y = np.zeros(shape, precision.wide(x.dtype))
    np.add.at(y, indices, x.astype(y.dtype, copy=False))
    y = y.astype(x.dtype, copy=False)
  vmap: batching.scatter_add
  grad: x.grad = ops._gather(y.grad, indices)
  examples:
    - x=tensor[3, 2, 2], indices=([[0], [2], [0]], [1, -1]), shape=(3, 4, 2)
    - x=tensor[2], indices=([0, 2],), shape=(3, 2)

_nonzero:
  doc: A row of positions for each axis.
  args:
    x: tensor
  returns:
    positions:
      dtype: tensor
      shape: (x.ndim, None)
      result_type: np.intp
  requires: x.ndim > 0
  numpy: positions = np.array(np.nonzero(x))
  vmap: unsupported
  non-differentiable: true
