# The rules hold for complex matrices too: a cotangent is multiplied by the plain derivative.

_solve:
  args:
    a: tensor[..., n, n]
    b: tensor[..., n, k]
  returns:
    y: tensor[..., n, k]
  dtype_formats: &lapack [float32, float64, complex64, complex128]
  imports: [factors, slopes]
  numpy: y = factors.solve(a, b)
  grad: |
    back = ops._solve(a.mT, y.grad)
    a.grad = -(slopes.summed_products(back.mT, y.mT) if a.ndim == 2 else ops._matmul(back, y.mT))
    b.grad = back
  examples:
    - a=[[3, 1], [-1, 2]], b=tensor[3, 2, 4]
    - a=[[[3, 1], [-1, 2]], [[0, 2], [4, 1]]], b=tensor[2, 1]

_cholesky:
  doc: It reads the lower triangle, but its derivatives are those along Hermitian matrices.
  args:
    a: tensor[..., n, n]
  returns:
    y: tensor[..., n, n]
  dtype_formats: *lapack
  imports: [factors]
  numpy: y = np.linalg.cholesky(a)
  grad: a.grad = factors.through_cholesky(y, y.grad)
  examples:  # only at this size is a random direction symmetric
    - a=tensor[3, 1, 1].in_range(1, 2)

_slogdet:
  args:
    a: tensor[..., n, n]
  returns:
    sign: tensor[...]
    logarithm: tensor[...]
  dtype_formats:
    - float32 -> float32, float32
    - float64 -> float64, float64
    - complex64 -> complex64, float32
    - complex128 -> complex128, float64
  imports: [factors]
  numpy: sign, logarithm = np.linalg.slogdet(a)
  grad: a.grad = factors.through_slogdet(a, sign, sign.grad, logarithm.grad)
  examples:
    - a=[[[3, 1], [-1, 2]], [[0, 2], [4, 1]]]

_det:
  args:
    a: tensor[..., n, n]
  returns:
    y: tensor[...]
  dtype_formats: *lapack
  numpy: y = np.linalg.det(a)
  grad: a.grad = y.grad[..., None, None] * ops._cofactors(a, ())
  examples:
    - a=tensor[2, 3, 3]

_cofactors:
  doc: |
    The gradient of det, differentiated once along each of the directions.
    Derivatives commute, so its own gradients are this op again.
  args:
    a: tensor
    directions: tuple[tensor]
  returns:
    y:
      dtype: tensor
      shape: np.broadcast_shapes(a.shape, *(each.shape for each in directions))
      result_type: a.dtype
  requires: a.ndim >= 2
  imports: [cofactors]
  numpy: y = cofactors.along(a, directions)
  vmap: elementwise
  grad: |
    a.grad = ops._cofactors(a, (*directions, y.grad))
    directions.grad = [
        ops._cofactors(a, (*directions[:at], y.grad, *directions[at + 1 :]))
        for at in range(len(directions))
    ]
  examples:
    - a=tensor[2, 3, 3], directions=(tensor[3, 3],)
    - a=tensor[4, 4], directions=(tensor[4, 4], tensor[2, 4, 4])
