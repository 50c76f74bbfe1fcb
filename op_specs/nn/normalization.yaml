rms_norm:
  doc: |
    Divides each row by its root mean square, and scales it by `weight`.

    >>> rms_norm(np.array([3.0, 4.0]), np.ones(2), eps=0).round(4)
    array([0.8485, 1.1314])
  args:
    x: tensor[..., n]
    weight: tensor[..., n]
    eps: {dtype: float, default: 1e-6, prim_init: true}
  returns:
    y: tensor[..., n]
  dtype_formats: [float32, float64]
  formula: y = x * rsqrt(mean(x * x) + eps) * weight
