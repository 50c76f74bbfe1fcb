ewma:
  doc: An exponentially weighted mean that skips NaN.
  args:
    x: tensor[..., n]
    alpha: {dtype: float, default: 0.1}
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
  along: axis
  formula: |
    level = nan
    for i in range(n):
        if not isnan(x[i]):
            level = x[i] if isnan(level) else level + alpha * (x[i] - level)
        y[i] = level

rolling:
  doc: The mean and the sample deviation of each window.
  args:
    x: tensor[..., n]
    window: int
  returns:
    centre: tensor[..., n - window + 1]
    spread: tensor[..., n - window + 1]
  requires: window > 1
  formula: |
    centre[i] = mean(x[i:i + window])
    spread[i] = std(x[i:i + window], ddof=1)

segment_sum:
  doc: The sum of the values in each of k segments.
  args:
    x: tensor[..., n]
    ids: tensor[..., n]
    k: int
  returns:
    y: tensor[..., k]
  dtype_formats: floating, int64 -> floating
  formula: y[ids[i]] += x[i]

histogram:
  doc: Counts the values in equal bins from low up to, but without, high.
  args:
    x: tensor[..., n]
    bins: int
    low: {dtype: float, default: 0}
    high: {dtype: float, default: 1}
  returns:
    counts: tensor[..., bins]
  requires: [bins > 0, low < high]
  dtype_formats: [float32 -> int64, float64 -> int64]
  formula: |
    for value in x:
        if low <= value < high:
            counts[min(int((value - low) / (high - low) * bins), bins - 1)] += 1

lookup:
  doc: Linear interpolation in a table whose points rise.
  args:
    x: tensor
    points: tensor[n]
    values: tensor[n]
  returns:
    y: tensor
  requires: n > 0
  formula: y = interp(x, points, values)
  examples:
    - x=tensor[3, 37], points=[-1.5, -1, 0, 0.25, 1], values=tensor[5]

kalman:
  doc: Filters noisy positions, with a model of constant velocity. Gives position and velocity.
  args:
    z: tensor[..., t]
    process_noise: {dtype: float, default: 0.01}
    measurement_noise: {dtype: float, default: 1}
  returns:
    states: tensor[..., t, 2]
  formula: |
    move = array([[1.0, 1.0], [0.0, 1.0]])
    s, p = zeros(2), eye(2)
    for i in range(t):
        s, p = move @ s, move @ p @ move.T + process_noise * eye(2)
        gain = p[:, 0] / (p[0, 0] + measurement_noise)
        s, p = s + gain * (z[i] - s[0]), p - outer(gain, p[0])
        states[i] = s

nearest:
  doc: The k points nearest to x, by index, the nearest first.
  args:
    x: tensor[..., d]
    points: tensor[n, d]
    k: int
  returns:
    ids: tensor[..., k]
  requires: 0 < k <= n
  dtype_formats: ["float32, float32 -> int64", "float64, float64 -> int64"]
  formula: |
    best = full(k, inf)
    for j in range(n):
        distance, at = sum((x - points[j]) ** 2), k - 1
        if distance < best[at]:
            while at > 0 and distance < best[at - 1]:
                best[at], ids[at] = best[at - 1], ids[at - 1]
                at -= 1
            best[at], ids[at] = distance, j

drawdown:
  doc: The largest fall from a peak, as a share of that peak.
  args:
    price: tensor[..., n]
  returns:
    worst: tensor
  formula: |
    peak = 0
    for value in price:
        peak = max(peak, value)
        worst = max(worst, 1 - value / peak)
  examples:
    - price=tensor[19, 37].in_range(1, 2)
