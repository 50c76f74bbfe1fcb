reduced_shape:
  doc: |
    A shape with the given axes set to 1. No axes means all of them.

    >>> reduced_shape((2, "rows", 4), (0, -1))
    (1, 'rows', 1)
  args:
    shape: tuple[any]
    axis:
      dtype: tuple[int]
      default: ()
      type_cast: int
  returns:
    output: tuple[any]
  numpy: |
    axes = np.lib.array_utils.normalize_axis_tuple(axis or range(len(shape)), len(shape))
    output = tuple(1 if each in axes else size for each, size in enumerate(shape))
  examples:
    - shape=(2, 3, 4), axis=(0, -1)
    - shape=(2, 3)

tuple_div:
  doc: |
    Divides two tuples of one length, item by item. Each division must be exact.

    >>> tuple_div((6, 8), (3, 1))
    (2, 8)
  args:
    x: tuple[int]
    y: tuple[int]
  returns:
    output: tuple[int]
  imports: [abstract]
  numpy: |
    if len(x) != len(y):
        raise ValueError("'x' and 'y' must have the same length")
    output = tuple(map(abstract.exact_quotient, x, y))
  examples:
    - x=(6, 8), y=(3, 1)

tuple_reversed:
  doc: |
    A tuple, last item first.

    >>> tuple_reversed((1, "two", 3.0))
    (3.0, 'two', 1)
  args:
    x: tuple[any]
  returns:
    output: tuple[any]
  numpy: output = x[::-1]

is_dim_unknown: &about_a_shape
  doc: |
    Whether the number of dimensions is unknown.

    It takes a tensor or a shape. An unknown rank is None, as in a `TensorSpec`, or `(-2,)`.

    >>> is_dim_unknown(None), is_dim_unknown(("batch", 3))
    (True, False)
  args:
    shape: any
  returns:
    output: bool
  imports: [abstract]
  numpy: output = abstract.sizes(shape) is None
  examples:
    - shape=(2, None)
    - shape=None

is_shape_unknown:
  <<: *about_a_shape
  doc: |
    Whether the rank or any size is unknown.

    It takes a tensor or a shape. An unknown size is a name or None, as in a `TensorSpec`, or -1.

    >>> is_shape_unknown(("batch", 3)), is_shape_unknown((2, 3))
    (True, False)
  numpy: |
    sizes = abstract.sizes(shape)
    output = sizes is None or not all(map(abstract.is_known, sizes))
