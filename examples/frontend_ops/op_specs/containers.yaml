make_slice:
  doc: |
    The slice `start:stop:step`.

    >>> make_slice(1, None, 2)
    slice(1, None, 2)
  args:
    start: &bound {dtype: int, default: None, type_cast: tensor}
    stop: *bound
    step: *bound
  returns:
    output: any
  numpy: output = slice(start, stop, step)

slice_get_item:
  doc: |
    The "start", "stop" or "step" of a slice.

    >>> slice_get_item(slice(1, 5), "stop")
    5
  args:
    x: any
    attr: str
  returns:
    output: any
  requires:
    - attr in ("start", "stop", "step")
  numpy: |
    if not isinstance(x, slice):
        raise TypeError("'x' must be a slice")
    output = getattr(x, attr)
  examples:
    - x=slice(1, 5), attr="stop"

dict_len:
  doc: |
    The number of entries in a dict.

    >>> dict_len({"a": 1, "b": 2})
    2
  args:
    x: any
  returns:
    output: int
  imports: [collections.abc]
  numpy: |
    if not isinstance(x, collections.abc.Mapping):
        raise TypeError("'x' must be a dict")
    output = len(x)
  examples:
    - x=dict(a=1, b=2)

list_reduce:
  doc: |
    Folds a list from the left with `fn(total, item)`, starting from `initial` if there is one.

    >>> list_reduce(lambda total, item: total * item, [2, 3, 4], 1)
    24
  args:
    fn: any
    items: list[any]
    initial: {dtype: any, default: None}
  returns:
    output: any
  imports: [functools]
  numpy: output = functools.reduce(fn, items if initial is None else [initial, *items])
  examples:
    - fn=max, items=[2, 4, 3], initial=0
