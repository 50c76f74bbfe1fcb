rope:
  doc: Rotary position embedding. It turns each pair of features, half a vector apart, by an angle.
  args:
    x: tensor[..., d]
    cos: tensor[..., d // 2]
    sin: tensor[..., d // 2]
  returns:
    y: tensor[..., d]
  requires: d % 2 == 0
  formula: |
    a, b = x[:d // 2], x[d // 2:]
    y = concatenate([a * cos - b * sin, b * cos + a * sin])

cross_entropy:
  doc: The loss of one row of logits, or 0 if its label is to be ignored.
  args:
    logits: tensor[..., v]
    label: tensor
    ignore_index: {dtype: int, default: -100}
  returns:
    loss: tensor
  dtype_formats: floating, int64 -> floating
  formula: loss = 0 if label == ignore_index else logsumexp(logits) - logits[label]

group_norm:
  doc: Normalises one group of channels, then scales and shifts each channel.
  args:
    x: tensor[..., c, s]
    weight: tensor[..., c]
    bias: tensor[..., c]
    eps: {dtype: float, default: 1e-5}
  returns:
    y: tensor[..., c, s]
  formula: y = (x - mean(x)) * rsqrt(var(x) + eps) * weight[:, None] + bias[:, None]

attention:
  doc: Causal attention. Its scores are softly capped, and fall with distance as in ALiBi.
  args:
    q: tensor[..., t, d]
    k: tensor[..., t, d]
    v: tensor[..., t, d]
    cap: {dtype: float, default: 30}
    slope: {dtype: float, default: 0}
  returns:
    o: tensor[..., t, d]
  formula: |
    for i in range(t):
        score = cap * tanh(k[:i + 1] @ q[i] / (cap * sqrt(d))) - slope * (i - arange(i + 1))
        o[i] = softmax(score) @ v[:i + 1]

causal_conv:
  doc: Depthwise convolution of one channel, in which a position sees only those up to it.
  args:
    x: tensor[..., t]
    w: tensor[..., k]
  returns:
    y: tensor[..., t]
  formula: |
    past = pad(x, (k - 1, 0))
    y[i] = past[i:i + k] @ w

selective_scan:
  doc: Mamba's selective scan, for one channel with n states.
  args:
    x: tensor[..., t]
    delta: tensor[..., t]
    a: tensor[..., n]
    b: tensor[..., t, n]
    c: tensor[..., t, n]
    skip: tensor
  returns:
    y: tensor[..., t]
  formula: |
    h = zeros(n)
    for i in range(t):
        h = exp(delta[i] * a) * h + delta[i] * x[i] * b[i]
        y[i] = h @ c[i] + skip * x[i]
  examples:
    - >-
      x=tensor[3, 37], delta=tensor[3, 37].in_range(0, 1), a=tensor[3, 19].in_range(-1, 0),
      b=tensor[37, 19], c=tensor[37, 19], skip=tensor[3]

quantize:
  doc: Symmetric int8 quantisation, with a scale for each group of neighbours.
  args:
    x: tensor[..., n]
    group: int
  returns:
    q: tensor[..., n]
    scale: tensor[..., n // group]
  requires: [group > 0, n % group == 0]
  dtype_formats: floating -> int8, floating
  formula: |
    groups = x.reshape(-1, group)
    scale = max(abs(groups), axis=1) / 127
    q = where(scale[:, None] > 0, clip(rint(groups / scale[:, None]), -127, 127), 0).reshape(n)

swiglu:
  doc: The gated activation of a vector whose halves are the gate and the value.
  args:
    x: tensor[..., d]
  returns:
    y: tensor[..., d // 2]
  requires: d % 2 == 0
  formula: y = silu(x[:d // 2]) * x[d // 2:]
