# NumPy's functions of vectors, with loop dimensions.

_searchsorted:
  args:
    a: tensor[..., n]
    v: tensor[..., k]
    side: str
    sorter: {dtype: "tensor[..., n]", default: None}
  returns:
    y: {dtype: "tensor[..., k]", result_type: np.intp}
  imports: [vectors]
  numpy: y = vectors.searchsorted(a, v, side, sorter)
  non-differentiable: true
  examples:
    - a=[[-1, 0, 1], [0, 0, 2]], v=tensor[4], side="right"

_interp:
  args:
    x: tensor[..., k]
    xp: tensor[..., n]
    fp: tensor[..., n]
  returns:
    y: tensor[..., k]
  dtype_formats:
    - float64
    - float64, float64, complex128 -> complex128
  imports: [lines, vectors]
  numpy: y = vectors.looked_up(np.interp, x, [xp, fp], fp.dtype)
  grad: |
    segments = lines.Segments(x, xp, y.shape)
    x.grad = y.grad * segments.slopes(fp)
    xp.grad = -segments.to_ends(y.grad * segments.slopes(fp), xp.shape)
    fp.grad = segments.to_ends(y.grad, fp.shape)
  examples:
    - x=tensor[2, 5].in_range(-2, 3), xp=[-1, 0.5, 2], fp=tensor[3]
    - x=tensor[5].in_range(-2, 3), xp=[[-1, 0.5, 2], [0, 1, 4]], fp=tensor[3, 1, 3]

_convolve:
  doc: |
    A part of the full convolution, which includes that of the mode "valid".
    The same holds for the parts that its gradients are.
  args:
    a: tensor[..., n]
    v: tensor[..., k]
    start: int
    length: int
  returns:
    y: {dtype: "tensor[..., length]", result_type: a.dtype}
  requires:
    - 0 <= start < min(n, k)
    - max(n, k) <= start + length < n + k
  imports: [vectors]
  numpy: y = vectors.convolve(a, v, start, length)
  grad: |
    a.grad = ops._convolve(y.grad, v[..., ::-1], k - 1 - start, n)
    v.grad = ops._convolve(y.grad, a[..., ::-1], n - 1 - start, k)
  examples:
    - a=tensor[2, 6], v=tensor[3], start=1, length=6
    - a=tensor[2], v=tensor[7, 5], start=1, length=4
