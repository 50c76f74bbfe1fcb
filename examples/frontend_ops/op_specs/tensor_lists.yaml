# A tensor list is one array, with its items along the first axis. So it has one shape and dtype
# throughout a loop, its length may be a name, and an index may differ among the items of a vmap.

tensor_list_from_tensor:
  doc: |
    A list of the slices of a tensor along its first axis.

    `element_shape` and `element_dtype` are checked if they are given; -1 stands for any size.

    >>> tensor_list_from_tensor(np.eye(2), (-1,))[1]
    array([0., 1.])
  args:
    input: tensor
    element_shape: &any_shape {dtype: "tuple[int]", default: None, type_cast: tensor}
    element_dtype: &any_dtype {dtype: TypeId, default: None, prim_init: true}
  returns:
    handle: tensor
  requires:
    - input.ndim > 0
    - element_dtype is None or input.dtype == element_dtype
  imports: [abstract]
  numpy: |
    abstract.check_items(input, element_shape)
    handle = input.copy()
  examples:
    - input=tensor[3, 2], element_shape=(-1,)

tensor_list_reserve:
  doc: |
    A list of `num_elements` items of one shape, which are zeros until they are set.

    >>> tensor_list_reserve((2,), 1, "int8")
    array([[0, 0]], dtype=int8)
  args:
    element_shape: {dtype: "tuple[int]", type_cast: tensor}
    num_elements: {dtype: int, type_cast: tensor}
    element_dtype: {dtype: TypeId, default: float32, prim_init: true}
  returns:
    handle: {dtype: tensor, shape: "(num_elements, *element_shape)", result_type: element_dtype}
  requires:
    - num_elements >= 0
    - all(size >= 0 for size in element_shape)
  numpy: handle = np.zeros((num_elements, *element_shape), element_dtype)
  examples:
    - element_shape=(2, 3), num_elements=4

tensor_list_set_item:
  doc: |
    A new list, with `item` in the place of the one at `index`, which may count from the end.

    The list and the item are promoted to one dtype. The item that is replaced gets no gradient.

    >>> tensor_list_set_item(np.zeros(3), -1, 5)
    array([0., 0., 5.])
  args:
    handle: tensor
    index: tensor[]
    item: tensor
    element_dtype: *any_dtype
  returns:
    output: {dtype: tensor, shape: handle.shape}
  requires:
    - handle.ndim > 0
    - item.shape == handle.shape[1:]
    - element_dtype is None or handle.dtype == element_dtype
  dtype_formats: any, index, any -> any
  # A choice, since `output[index] = item` could not put a traced item into a plain list.
  numpy: |
    is_replaced = ops._is_at(index, handle.shape[0])
    output = np.where(is_replaced[(..., *[None] * item.ndim)], item, handle)
  examples:
    - handle=tensor[4, 3], index=2, item=tensor[3]
    - handle=tensor[4], index=tensor.in_range(-4, 4), item=tensor

_is_at:
  doc: For each place in a list of `count` items, whether it is the one at `index`.
  args:
    index: tensor[...]
    count: int
  returns:
    output: tensor[..., count]
  dtype_formats: index -> bool
  non-differentiable: true
  numpy: output = np.arange(count) == ops._from_start(index, count)[..., None]
  examples:
    - index=tensor[3].in_range(-4, 4), count=4

tensor_list_stack:
  doc: |
    The items of a list, as one tensor.

    `element_shape`, `element_dtype` and `num_elements` are checked if they are given; -1 stands for
    any size.

    >>> tensor_list_stack(tensor_list_set_item(tensor_list_reserve((), 2), 0, 1.5))
    array([1.5, 0. ], dtype=float32)
  args:
    handle: tensor
    element_shape: *any_shape
    num_elements: {dtype: int, default: -1, prim_init: true}
    element_dtype: *any_dtype
  returns:
    output: tensor
  requires:
    - handle.ndim > 0
    - num_elements in (-1, handle.shape[0])
    - element_dtype is None or handle.dtype == element_dtype
  imports: [abstract]
  numpy: |
    abstract.check_items(handle, element_shape)
    output = handle.copy()
  examples:
    - handle=tensor[3, 2], element_shape=(2,), num_elements=3
