# In each of these `x` is a tensor or its shape, and `key` is what stands between the brackets of
# `x[key]`, which np.s_ spells.

normalize_slice:
  doc: |
    The bounds of `start:stop:step` along an axis, counted from its start and cut to its size.

    They are those of `slice.indices`, except that the place before the first element is
    `-size - 1`, since -1 would be the last. So they can be used as a slice again.

    >>> normalize_slice((6,), -2, 99), normalize_slice((6,), step=-1)
    ((4, 6, 1), (5, -7, -1))
  args:
    x: any
    start: &bound {dtype: int, default: None, type_cast: tensor}
    stop: *bound
    step: *bound
    axis: {dtype: int, default: 0, prim_init: true}
  returns:
    begin: int
    end: int
    stride: int
  imports: [keys]
  numpy: begin, end, stride = keys.bounds(slice(start, stop, step), keys.size_along(x, axis))
  examples:
    - x=(2, 6), start=-4, stop=None, step=2, axis=1

normalize_dim_index:
  doc: |
    The axis of `x` at which the entry `key[position]` starts to index.

    It needs no size, and no rank unless an ellipsis comes before that entry.

    >>> normalize_dim_index((2, 3, 4, 5), np.s_[0, ..., None, 1:], 3)
    3
  args: &one_entry
    x: any
    key: any
    position: {dtype: int, default: 0, prim_init: true}
  returns:
    axis: int
  imports: [keys]
  numpy: axis = keys.first_axis(x, key, position)
  examples:
    - x=(2, 3, 4), key=np.s_[..., 1], position=1

normalize_tuple_index:
  doc: |
    The places that the entry `key[position]` picks: an index for each axis that it covers.

    An int gives an int, and all else arrays of int64. They count from the start of the axis, and
    one that is out of range raises IndexError.

    >>> key = np.s_[-1, [True, False, True], ::-2]
    >>> [normalize_tuple_index((2, 3, 4), key, position) for position in range(3)]
    [(1,), (array([0, 2]),), (array([3, 1]),)]
  args: *one_entry
  returns:
    indices: tuple[any]
  imports: [keys]
  numpy: indices = keys.places(x, key, position)
  examples:
    - x=(2, 3, 4), key=np.s_[..., -1], position=1

ellipsis_to_slice:
  doc: |
    A key of slices, ints and an ellipsis, as a begin, an end and a stride for every axis.

    They are those of `normalize_slice`, and suit `StridedSlice`. An int keeps its axis.

    >>> ellipsis_to_slice((2, 3, 4), np.s_[-1, ..., 1::2])
    ((1, 0, 1), (2, 3, 4), (1, 1, 2))
  args:
    x: any
    key: any
  returns:
    begin: tuple[int]
    end: tuple[int]
    strides: tuple[int]
  imports: [keys]
  numpy: begin, end, strides = keys.as_slices(x, key)
  examples:
    - x=(2, 3, 4), key=np.s_[..., ::-1]

_from_start:
  doc: Indices along an axis of `size` elements, with the negative ones counted from its start.
  args:
    index: tensor[...]
    size: int
  returns:
    output: tensor[...]
  dtype_formats: integer -> int64
  non-differentiable: true
  numpy: |
    if (outside := index[(index < -size) | (index >= size)]).size:
        raise IndexError(f"index {outside[0]} is out of range for the size {size}")
    output = index.astype(np.int64) % max(size, 1)
  examples:
    - index=tensor[5].in_range(-4, 4), size=4

_steps:
  doc: As np.arange, which cannot take a named size.
  args:
    start: int
    step: int
    count: int
  returns:
    output: tensor[count]
  dtype_formats: int64
  numpy: output = start + np.arange(count) * (step if count > 1 else 0)  # a lone step may be huge
  examples:
    - start=5, step=-2, count=3
