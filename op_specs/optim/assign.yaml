assign:
  doc: |
    Writes `value` into `variable`, and returns `variable`.

    `value` is broadcast, and cast within its kind: float64 goes into float32, but not into int32.

    >>> variable = np.zeros(3, "float32")
    >>> assign(variable, 1.5) is variable
    True
    >>> variable
    array([1.5, 1.5, 1.5], dtype=float32)
  args:
    variable: tensor[...]
    value: tensor[...]
  args_signature:
    rw_write: variable
    dtype_group: (variable, value)
  labels:
    side_effect_mem: true
  returns:
    output: {dtype: tensor, inplace: variable}
  dtype_formats: any
  numpy: output = value
