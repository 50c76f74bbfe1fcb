gather:
  doc: |
    Picks slices along an axis, which the axes of the indices replace.

    The first `batch_dims` axes are common to both tensors: each item has its own indices.
    A negative index counts from the end, and one out of range raises IndexError.

    >>> gather(np.array([[1, 2, 3], [4, 5, 6]]), np.array([2, 0]), 1)
    array([[3, 1],
           [6, 4]])
    >>> gather(np.array([[1, 2, 3], [4, 5, 6]]), np.array([2, 0]), 1, batch_dims=1)
    array([3, 4])
  args:
    input_params: tensor
    input_indices: tensor
    axis: {dtype: int, type_cast: tensor}
    batch_dims: {dtype: int, default: 0, prim_init: true}
  returns:
    output: tensor
  requires:
    - -input_params.ndim <= axis < input_params.ndim
    - abs(batch_dims) <= input_indices.ndim
    - len(input_indices.shape[:batch_dims]) <= axis % input_params.ndim
    - input_indices.shape[:batch_dims] == input_params.shape[:len(input_indices.shape[:batch_dims])]
  dtype_formats: any, index -> any
  imports: [positions]
  numpy: |
    axis, rank = axis % input_params.ndim, input_indices.ndim
    batch = positions.grid(input_indices.shape[:batch_dims], rank)
    output = input_params[(*batch, *[slice(None)] * (axis - len(batch)), input_indices)]
    if batch:  # NumPy has put all the axes of the indices first
        output = np.moveaxis(output, range(len(batch), rank), range(axis, axis + rank - len(batch)))
  examples:
    - input_params=tensor[4, 3], input_indices=[2, 0, -2], axis=0
    - input_params=tensor[2, 3, 2], input_indices=[[2], [0]], axis=-2
    - input_params=tensor[2, 3, 4], input_indices=[[3, 0], [1, 1]], axis=2, batch_dims=1

sparse_gather_v2:
  doc: |
    Picks slices along an axis as `gather` does, with a sparse gradient for axis 0.

    That gradient is an `opgen.RowTensor` of the rows that were picked, and finding it neither
    copies nor reads the rest of the table.

    >>> import opgen
    >>> table = np.arange(8.0).reshape(4, 2)
    >>> sparse_gather_v2(table, np.array([3, 1]), 0)
    array([[6., 7.],
           [2., 3.]])
    >>> found = opgen.grad(lambda t: (SparseGatherV2()(t, [3, 1], 0) ** 2).sum())(table)
    >>> found.indices.tolist(), found.values.tolist(), found.dense_shape
    ([3, 1], [[12.0, 14.0], [4.0, 6.0]], (4, 2))
  args:
    input_params: tensor
    input_indices: tensor
    axis: {dtype: int, type_cast: tensor}
  returns:
    output:
      dtype: tensor
      shape: >-
        input_params.shape[:axis] + input_indices.shape + input_params.shape[axis:][1:]
  requires: -input_params.ndim <= axis < input_params.ndim
  dtype_formats: any, index -> any
  labels:
    sparse_grad: input_params
  imports: [sparse_rows]
  numpy: output = input_params[(*[slice(None)] * (axis % input_params.ndim), input_indices)]
  vmap: sparse_rows.batched
  grad: |
    input_params.grad = sparse_rows.gradient(output.grad, input_indices, input_params.shape, axis)
  examples:
    - input_params=tensor[4, 3], input_indices=[2, 0, -2], axis=0
    - input_params=tensor[4, 2], input_indices=[[3, 0], [1, 1]], axis=-2
    - input_params=tensor[2, 3, 2], input_indices=[[2], [0]], axis=1

gather_d:
  doc: |
    Picks an element for each index, whose own position gives the coordinates other than `dim`.

    For matrices and `dim=1`, `output[i, j]` is `x[i, index[i, j]]`. Along the other axes `index`
    may be shorter than `x`. A negative index counts from the end, and one out of range raises
    IndexError.

    >>> gather_d(np.array([[1, 2], [3, 4]]), 1, np.array([[1, 1], [1, 0]]))
    array([[2, 2],
           [4, 3]])
  args:
    x: tensor
    dim: {dtype: int, type_cast: tensor}
    index: tensor
  returns:
    output: tensor
  requires:
    - -x.ndim <= dim < x.ndim or dim in (0, -1)
    - index.ndim == x.ndim
  dtype_formats: any, index -> any
  imports: [positions]
  numpy: |
    key = positions.grid(index.shape, index.ndim) or [index]
    key[dim] = index
    output = (x if x.ndim else x[None])[tuple(key)]
  examples:
    - x=tensor[2, 3], dim=1, index=[[2, 0, 0, 1], [-1, 1, 0, 0]]
    - x=tensor[3, 3], dim=-2, index=[[2, 0]]

gather_nd:
  doc: |
    Picks elements or slices. The last axis of `indices` holds coordinates on the first axes.

    A negative index counts from the end, and one out of range raises IndexError.

    >>> gather_nd(np.array([[1, 2], [3, 4]]), np.array([[1, 0], [0, 1]]))
    array([3, 2])
  args:
    input_x: tensor
    indices: tensor
  returns:
    y: tensor
  requires: indices.ndim > 0 and indices.shape[-1] <= input_x.ndim
  dtype_formats: any, index -> any
  imports: [positions]
  numpy: |
    x, key = positions.located(input_x, indices)
    y = x[key]
  examples:
    - input_x=tensor[3, 4, 2], indices=[[2, 0], [0, -1], [2, 0]]
    - input_x=tensor[3, 2], indices=[1, 0]

tensor_scatter_add:
  doc: |
    A copy of a tensor with `updates` added where `gather_nd` would pick. Repeated indices add up.

    >>> tensor_scatter_add(np.array([1, 2, 3]), np.array([[0], [2], [0]]), np.array([10, 20, 30]))
    array([41,  2, 23])
  args:
    input_x: tensor
    indices: tensor
    updates: tensor
  returns:
    y: {dtype: tensor, shape: input_x.shape}
  requires:
    - indices.ndim > 0 and indices.shape[-1] <= input_x.ndim
    - updates.shape == indices.shape[:-1] + input_x.shape[indices.shape[-1]:]
  dtype_formats: numeric, index, numeric -> numeric
  imports: [positions]
  numpy: |
    x, key = positions.located(input_x, indices)
    y = input_x + ops._scatter_add(updates, key, x.shape).reshape(input_x.shape)
  examples:
    - input_x=tensor[3, 4, 2], indices=[[2, 0], [0, -1], [2, 0]], updates=tensor[3, 2]
    - input_x=tensor[3, 2], indices=[1], updates=tensor[2]

tensor_scatter_update:
  doc: |
    A copy of a tensor with `update` written where `gather_nd` would pick.

    Of repeated indices the last one wins, and it alone has a gradient.

    >>> tensor_scatter_update(np.array([1, 2, 3]), np.array([[0], [2], [0]]), np.array([7, 8, 9]))
    array([9, 2, 8])
  args:
    input_x: tensor
    indices: tensor
    update: tensor
  returns:
    y: {dtype: tensor, shape: input_x.shape}
  requires:
    - indices.ndim > 0 and indices.shape[-1] <= input_x.ndim
    - update.shape == indices.shape[:-1] + input_x.shape[indices.shape[-1]:]
  dtype_formats: any, index, any -> any
  imports: [math, positions]
  # Numbers the old slices and then the new ones, and gives each place its highest number.
  numpy: |
    x, key = positions.located(input_x, indices)
    outer, inner = x.shape[: len(key)], x.shape[len(key) :]
    old, new = ops._arange(math.prod(outer)), ops._arange(math.prod(indices.shape[:-1]))
    places = ops._gather(old.reshape(outer), key).ravel()
    last = np.maximum(old, ops.unsorted_segment_max(old.size + new, places, old.size))
    slices = np.concatenate([input_x.reshape(old.size, *inner), update.reshape(new.size, *inner)])
    y = slices[last].reshape(input_x.shape)
  examples:
    - input_x=tensor[3, 4, 2], indices=[[2, 0], [0, -1], [2, 0]], update=tensor[3, 2]
    - input_x=tensor[3, 2], indices=[1], update=tensor[2]

strided_slice:
  doc: |
    A view like `input_x[begin[0]:end[0]:strides[0], ...]`. Axes that are left over stay whole.

    Bit i of a mask changes entry i. The first of these that applies counts:

    - `ellipsis_mask`: the entry is `...`; at most one may be.
    - `new_axis_mask`: it is `None`, a new axis of size 1.
    - `shrink_axis_mask`: it is the index `begin[i]`, which removes the axis.
    - `begin_mask`, `end_mask`: that bound is left out.

    >>> x = np.arange(6).reshape(2, 3)
    >>> strided_slice(x, (1, 2), (0, 0), (1, -1), end_mask=0b10, shrink_axis_mask=0b01)
    array([5, 4, 3])
  args:
    input_x: tensor
    begin: &bounds {dtype: "tuple[int]", type_cast: tensor}
    end: *bounds
    strides: *bounds
    begin_mask: &mask {dtype: int, default: 0, prim_init: true}
    end_mask: *mask
    ellipsis_mask: *mask
    new_axis_mask: *mask
    shrink_axis_mask: *mask
  returns:
    output: tensor
  requires:
    - len(begin) == len(end) == len(strides)
    - 0 not in strides
    - min(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask) >= 0
  dtype_formats: any
  view: true
  imports: [positions]
  numpy: |
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    output = input_x[(*positions.slice_key(input_x.ndim, begin, end, strides, masks), ...)]
  examples:
    - input_x=tensor[4, 3, 2], begin=(3, 0), end=(0, 9), strides=(-2, 1)
    - >-
      input_x=tensor[2, 3, 4], begin=(0, 0, -1), end=(0, 0, 0), strides=(1, 1, 1),
      new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4

strided_slice_grad:
  doc: |
    The adjoint of `strided_slice`: zeros of the shape `shapex`, with `dy` in that slice.

    >>> strided_slice_grad(np.array([1, 2]), (5,), (3,), (0,), (-2,))
    array([0, 2, 0, 1, 0])
  args:
    dy: tensor
    shapex: *bounds
    begin: *bounds
    end: *bounds
    strides: *bounds
    begin_mask: *mask
    end_mask: *mask
    ellipsis_mask: *mask
    new_axis_mask: *mask
    shrink_axis_mask: *mask
  returns:
    output: tensor
  requires:
    - all(size >= 0 for size in shapex)
    - len(begin) == len(end) == len(strides)
    - 0 not in strides
    - min(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask) >= 0
  dtype_formats: any
  imports: [positions]
  numpy: |
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    key = positions.slice_key(len(shapex), begin, end, strides, masks)
    positions.check_shape("dy", dy.shape, ops._broadcast_to(False, shapex)[key].shape)
    output = ops._unslice((dy,), (key,), shapex)
  examples:
    - dy=tensor[2, 3, 2], shapex=(4, 3, 2), begin=(3, 0), end=(0, 9), strides=(-2, 1)
    - >-
      dy=tensor[1, 2, 3], shapex=(2, 3, 4), begin=(0, 0, -1), end=(0, 0, 0), strides=(1, 1, 1),
      new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4
