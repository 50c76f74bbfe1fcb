cum_sum: &running
  doc: |
    The running sum along an axis, from its end with `reverse`.

    With `exclusive`, an element is left out of its own sum. The dtype stays, so integers wrap
    around. Floats are added up in double precision.

    >>> cum_sum(np.array([1, 2, 3]), 0), cum_sum(np.array([1, 2, 3]), 0, True, True)
    (array([1, 3, 6]), array([5, 3, 0]))
  args:
    input: tensor[..., n]
    axis: int
    exclusive: &flag {dtype: bool, default: false, prim_init: true}
    reverse: *flag
  returns:
    output: tensor[..., n]
  along: axis
  dtype_formats: real
  imports: [precision]
  numpy: output = ops._running(precision.wrapping(input), False, exclusive, reverse)
  examples:
    - input=tensor[3, 4], axis=0
    - input=tensor[2, 5], axis=-1, exclusive=True, reverse=True

cum_prod:
  <<: *running
  doc: |
    The running product along an axis, with the options of `cum_sum`.

    The gradient is exact at zeros.

    >>> cum_prod(np.array([2, 3, 4]), 0), cum_prod(np.array([2, 3, 4]), 0, exclusive=True)
    (array([ 2,  6, 24]), array([1, 2, 6]))
  args:
    x: tensor[..., n]
    axis: int
    exclusive: *flag
    reverse: *flag
  numpy: output = ops._running(precision.wrapping(x), True, exclusive, reverse)
  examples:
    - x=tensor[3, 4], axis=0
    - x=tensor[2, 5], axis=-1, exclusive=True, reverse=True

_running:
  args:
    x: tensor[..., n]
    is_product: bool
    exclusive: bool
    reverse: bool
  returns:
    y: tensor[..., n]
  dtype_formats: [int64, float64]
  formula: |
    total = 1 if is_product else 0
    for step in range(n):
        i = n - 1 - step if reverse else step
        before, total = total, total * x[i] if is_product else total + x[i]
        y[i] = before if exclusive else total
