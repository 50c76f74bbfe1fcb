lgamma:
  doc: |
    The logarithm of the gamma function's absolute value. It is infinite at 0, -1, -2 and so on.

    An int32 tensor gives float32.

    >>> lgamma(np.array([0.5, 5.0])).round(4)
    array([0.5724, 3.1781])
  args:
    x: tensor
  returns:
    y: tensor
  dtype_formats: [floating, int32 -> float32]
  formula: y = lgamma(x)

digamma:
  doc: |
    The derivative of `lgamma`.

    >>> digamma(np.array([1.0, 2.0])).round(4)
    array([-0.5772,  0.4228])
  args:
    x: tensor
  returns:
    y: tensor
  formula: y = digamma(x)

erfinv:
  doc: |
    The inverse of the error function. It is infinite at -1 and 1, and NaN beyond them.

    >>> erfinv(np.array([-0.5, 0.9])).round(4)
    array([-0.4769,  1.1631])
  args:
    input: tensor
  returns:
    output: tensor
  formula: output = erfinv(input)
