dtype_to_enum:
  doc: |
    A number for a dtype: its place in a fixed list, and the same on every platform.

    >>> dtype_to_enum(np.float32), dtype_to_enum("float32"), dtype_to_enum(bool)
    (11, 11, 0)
  args:
    dtype: TypeId
  returns:
    output: int
  imports: [abstract]
  numpy: |
    if dtype.name not in abstract.DTYPES:
        raise ValueError(f"{dtype} has no number")
    output = abstract.DTYPES.index(dtype.name)

type_of:
  doc: |
    The dtype of a tensor, or the class of any other value.

    >>> type_of(np.ones(2, "float32")), type_of(2)
    (dtype('float32'), <class 'int'>)
  args:
    x: any
  returns:
    output: any
  imports: [abstract]
  numpy: output = x.dtype if abstract.is_tensor(x) else abstract.class_of(x)

has_type:
  doc: |
    Whether a tensor has a dtype, or one in a family such as `np.floating`.

    Any other value must be of exactly that class.

    >>> has_type(np.ones(2, "float32"), np.floating), has_type(True, int)
    (True, False)
  args:
    x: any
    kind: any
  returns:
    output: bool
  imports: [abstract]
  numpy: |
    if abstract.is_tensor(x):
        output = abstract.has_dtype(x, kind)
    else:
        output = abstract.class_of(x) is kind
  examples:
    - x=np.ones(2), kind=np.floating
    - x=2, kind=int

is_instance:
  doc: |
    Python's `isinstance`, for which any tensor is an `np.ndarray` and an unknown size an `int`.

    >>> is_instance(True, int), is_instance(np.ones(2), (list, tuple))
    (True, False)
  args:
    x: any
    classes: any
  returns:
    output: bool
  imports: [abstract]
  numpy: output = issubclass(abstract.class_of(x), classes)
  examples:
    - x=2, classes=(int, str)
