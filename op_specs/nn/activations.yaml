gelu:
  doc: |
    Gaussian error linear unit, in its tanh approximation.

    >>> gelu(np.array([-1.0, 0.0, 2.0])).round(4)
    array([-0.1588,  0.    ,  1.9546])
  class: {name: GeLU}
  args:
    input: tensor
  returns:
    output: tensor
  # (1 + tanh(u)) / 2 is sigmoid(2 * u), which keeps its digits far left of zero.
  formula: output = input * sigmoid(2 * sqrt(2 / pi) * (input + 0.044715 * input**3))

silu:
  doc: |
    Sigmoid linear unit: the input times its sigmoid.

    >>> silu(np.array([-1.0, 0.0, 2.0])).round(4)
    array([-0.2689,  0.    ,  1.7616])
  class: {name: SiLU}
  args:
    input: tensor
  returns:
    output: tensor
  formula: output = input * sigmoid(input)

softmax:
  doc: |
    Exponentials, scaled to sum to 1 along one axis.

    >>> softmax(np.log([1.0, 3.0]))
    array([0.25, 0.75])
  args:
    input: tensor[..., n]
    axis:
      dtype: tuple[int]
      default: -1
      prim_init: true
      type_cast: int
  returns:
    output: tensor[..., n]
  along: axis
  formula: |
    weight = exp(input - max(input))
    output = weight / sum(weight)

log_softmax:
  doc: |
    The logarithm of softmax along one axis, without overflow.

    >>> log_softmax(np.array([0.0, 1000.0]))
    array([-1000.,     0.])
  args:
    logits: tensor[..., n]
    axis: {dtype: int, default: -1, prim_init: true}
  returns:
    output: tensor[..., n]
  along: axis
  formula: |
    shifted = logits - max(logits)
    output = shifted - log(sum(exp(shifted)))
