# Textbook spellings: a gain has to come from the compiler, so tune nothing here.

gelu:
  args:
    x: tensor
  returns:
    y: tensor
  formula: y = 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))

swiglu:
  args:
    x: tensor
    gate: tensor
  returns:
    y: tensor
  formula: y = x * sigmoid(x) * gate

softmax:
  args:
    x: tensor[..., n]
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
  along: axis
  formula: |
    e = exp(x - max(x))
    y = e / sum(e)

logsumexp:
  args:
    x: tensor[..., n]
    axis: {dtype: int, default: -1}
  returns:
    y: tensor
  along: axis
  formula: |
    peak = max(x)
    y = peak + log(sum(exp(x - peak)))

rms_norm:
  args:
    x: tensor[..., n]
    weight: tensor[..., n]
    eps: {dtype: float, default: 1e-5}
  returns:
    y: tensor[..., n]
  formula: y = x * rsqrt(mean(x * x) + eps) * weight

layer_norm:
  args:
    x: tensor[..., n]
    weight: tensor[..., n]
    bias: tensor[..., n]
    eps: {dtype: float, default: 1e-5}
  returns:
    y: tensor[..., n]
  formula: |
    centred = x - mean(x)
    y = centred / sqrt(mean(centred**2) + eps) * weight + bias

adamw:
  args:
    param: tensor
    m: tensor
    v: tensor
    gradient: tensor
    step: {dtype: int, default: 10}
    lr: {dtype: float, default: 0.01}
    beta1: {dtype: float, default: 0.9}
    beta2: {dtype: float, default: 0.999}
    eps: {dtype: float, default: 1e-5}
    decay: {dtype: float, default: 0.1}
  args_signature:
    rw_write: param, m, v
  returns:
    param: tensor
    m: tensor
    v: tensor
  formula: |
    m = beta1 * m + (1 - beta1) * gradient
    v = beta2 * v + (1 - beta2) * gradient**2
    m_hat = m / (1 - beta1**step)
    v_hat = v / (1 - beta2**step)
    param = param - lr * (m_hat / (sqrt(v_hat) + eps) + decay * param)

haversine:
  args:
    lat1: tensor
    lon1: tensor
    lat2: tensor
    lon2: tensor
  returns:
    distance: tensor
  formula: |
    a = sin((lat2 - lat1) / 2)**2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2)**2
    distance = 2 * 6371 * arcsin(sqrt(a))

black_scholes:
  args:
    spot: tensor
    strike: tensor
    years: tensor
    rate: {dtype: float, default: 0.02}
    volatility: {dtype: float, default: 0.3}
  returns:
    call: tensor
    put: tensor
  formula: |
    d1 = (log(spot / strike) + (rate + volatility**2 / 2) * years) / (volatility * sqrt(years))
    d2 = d1 - volatility * sqrt(years)
    discounted = strike * exp(-rate * years)
    call = spot * 0.5 * (1 + erf(d1 / sqrt(2))) - discounted * 0.5 * (1 + erf(d2 / sqrt(2)))
    put = call - spot + discounted

huber:
  args:
    prediction: tensor
    target: tensor
    delta: {dtype: float, default: 1.0}
  returns:
    loss: tensor
  formula: |
    error = prediction - target
    loss = 0.5 * error**2 if abs(error) <= delta else delta * (abs(error) - 0.5 * delta)

add:
  args:
    x: tensor
    y: tensor
  returns:
    z: tensor
  formula: z = x + y

axpy:
  args:
    x: tensor
    y: tensor
    alpha: {dtype: float, default: 2.5}
  returns:
    z: tensor
  formula: z = alpha * x + y
