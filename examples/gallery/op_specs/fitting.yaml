negative_binomial:
  doc: |
    The log-likelihood of a count whose mean is exp(features @ weight).
    Its variance is mean + mean ** 2 / size.
  args:
    features: tensor[..., d]
    weight: tensor[..., d]
    count: tensor
    size: tensor
  returns:
    y: tensor
  derivatives: 2
  formula: |
    odds = features @ weight - log(size)
    ways = lgamma(count + size) - lgamma(size) - lgamma(count + 1)
    y = ways + count * odds - (count + size) * softplus(odds)
  examples:
    - >-
      features=tensor[37, 3], weight=tensor[3], count=tensor[37].in_range(0, 9),
      size=tensor[37].in_range(1, 5)

resonance:
  doc: The transfer function of a damped oscillator behind a delay, at a frequency.
  args: {frequency: tensor, natural: tensor, damping: tensor, delay: tensor}
  returns: {h: tensor}
  dtype_formats:
    - float32, float32, float32, float32 -> complex64
    - float64, float64, float64, float64 -> complex128
  formula: |
    s = 1j * frequency
    h = exp(-s * delay) * natural**2 / (s * s + 2 * damping * natural * s + natural**2)
