adam_weight_decay:
  doc: |
    One AdamW step, in place and in one pass, without bias correction.

    `use_locking` is accepted for MindSpore's sake and has no effect.

    >>> var, m, v = np.ones(2, "float32"), np.zeros(2, "float32"), np.zeros(2, "float32")
    >>> _ = adam_weight_decay(var, m, v, 0.5, 0.5, 0.75, 0.0, 0.0, np.float32([2, -2]))
    >>> var
    array([0.5, 1.5], dtype=float32)
  args:
    var: tensor
    m: tensor
    v: tensor
    lr: tensor
    beta1: tensor
    beta2: tensor
    epsilon: tensor
    decay: tensor
    gradient: tensor
    use_locking: {dtype: bool, default: false, prim_init: true}
  args_signature:
    rw_write: var, m, v
  labels:
    side_effect_mem: true
  returns:
    var: tensor
    m: tensor
    v: tensor
  dtype_formats:
    - float32
    - float16, float16, float16, float32, float32, float32, float32, float32, float16
      -> float16, float16, float16
  # The step uses the moments before they are rounded to their arrays' dtype.
  formula: |
    first = m + (gradient - m) * (1 - beta1)
    second = v + (gradient * gradient - v) * (1 - beta2)
    var = var - lr * (first / (sqrt(second) + epsilon) + decay * var)
    m, v = first, second
