# Textbook spellings: a gain has to come from the compiler, so tune nothing here.

matmul:
  args:
    a: tensor[..., m, k]
    b: tensor[..., k, n]
  returns:
    y: tensor[..., m, n]
  dtype_formats: [float32, float64]
  formula: y = a @ b

matvec:
  args:
    a: tensor[..., m, k]
    b: tensor[..., k]
  returns:
    y: tensor[..., m]
  dtype_formats: [float32, float64]
  formula: y = a @ b

causal_attention:
  args:
    q: tensor[..., t, d]
    k: tensor[..., t, d]
    v: tensor[..., t, d]
  returns:
    o: tensor[..., t, d]
  dtype_formats: float32
  formula: |
    for i in range(t):
        o[i] = softmax(k[:i + 1] @ q[i] / sqrt(d)) @ v[:i + 1]
