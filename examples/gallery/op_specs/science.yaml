laplacian:
  doc: The five-point Laplacian inside a grid.
  args:
    u: tensor[..., h, w]
  returns:
    y: tensor[..., h - 2, w - 2]
  formula: y = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]

wave:
  doc: A wave on a ring, from rest. The speed is in cells per step.
  args:
    start: tensor[..., n]
    speed: tensor[..., n]
    steps: int
  returns:
    u: tensor[..., n]
  formula: |
    u, before = start.copy(), start.copy()
    for _ in range(steps):
        u, before = 2 * u - before + speed**2 * (roll(u, 1) - 2 * u + roll(u, -1)), u

gravity:
  doc: The acceleration of each of n bodies, with softened distances.
  args:
    x: tensor[..., n, 3]
    mass: tensor[..., n]
    softening: {dtype: float, default: 0.1}
  returns:
    a: tensor[..., n, 3]
  formula: |
    for i in range(n):
        d = x - x[i]
        a[i] = (mass * rsqrt(sum(d * d, axis=1) + softening**2) ** 3) @ d

kernel_sum:
  doc: A weighted sum of Gaussians around the points z. It never stores the pairs.
  args:
    x: tensor[..., d]
    z: tensor[m, d]
    weight: tensor[m]
  returns:
    s: tensor
  formula: s = sum(exp(-sum((x - z) ** 2, axis=-1)) * weight)

distances:
  doc: The Euclidean distance of each point in a to each point in b.
  args:
    a: tensor[..., m, d]
    b: tensor[..., n, d]
  returns:
    y: tensor[..., m, n]
  formula: y[i, j] = sqrt(sum((a[i] - b[j]) ** 2))

quaternion_product:
  doc: Hamilton's product. The real part comes first.
  args:
    p: tensor[..., 4]
    q: tensor[..., 4]
  returns:
    r: tensor[..., 4]
  formula: |
    r[0] = p[0] * q[0] - p[1:] @ q[1:]
    r[1:] = p[0] * q[1:] + q[0] * p[1:] + cross(p[1:], q[1:])

inverse3:
  doc: The inverse of a 3 x 3 matrix.
  args:
    m: tensor[..., 3, 3]
  returns:
    y: tensor[..., 3, 3]
  formula: |
    a, b, c = m
    y = stack([cross(b, c), cross(c, a), cross(a, b)], axis=1) / dot(a, cross(b, c))

lorenz:
  doc: The state of the Lorenz system after some steps of the classic Runge-Kutta method.
  args:
    start: tensor[..., 3]
    dt: {dtype: float, default: 0.01}
    steps: {dtype: int, default: 10}
  returns:
    s: tensor[..., 3]
  formula: |
    def slope(v):
        x, y, z = v
        return array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    s = start
    for _ in range(steps):
        k1 = slope(s)
        k2 = slope(s + dt / 2 * k1)
        k3 = slope(s + dt / 2 * k2)
        k4 = slope(s + dt * k3)
        s = s + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

kepler:
  doc: The eccentric anomaly for a mean anomaly m and an eccentricity e, by Newton's method.
  args: {m: tensor, e: tensor}
  returns: {angle: tensor}
  formula: |
    angle = m
    for _ in range(50):
        step = (angle - e * sin(angle) - m) / (1 - e * cos(angle))
        angle -= step
        if abs(step) < 1e-6:
            break
  examples:
    - m=tensor[3, 37].in_range(-3, 3), e=tensor[37].in_range(0, 0.8)

implied_volatility:
  doc: The volatility at which Black and Scholes give a call this price, with no interest.
  args: {price: tensor, spot: tensor, strike: tensor, years: tensor}
  returns: {sigma: tensor}
  formula: |
    def normal(x):
        return 0.5 * erfc(-x / sqrt(2))

    # From the price's point of inflection, Newton's method cannot overshoot.
    moneyness = log(spot / strike)
    spread = max(sqrt(2 * abs(moneyness)), 1e-3)
    for _ in range(50):
        d = moneyness / spread + spread / 2
        excess = spot * normal(d) - strike * normal(d - spread) - price
        step = excess / (spot * exp(-d * d / 2) / sqrt(2 * pi))
        spread -= step
        if abs(step) < 1e-6:
            break
    sigma = spread / sqrt(years)
  examples:
    - >-
      price=tensor[3, 37].in_range(12, 20), spot=tensor[37].in_range(95, 105),
      strike=tensor[3, 1].in_range(95, 105), years=tensor.in_range(0.5, 2)
