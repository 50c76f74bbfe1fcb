# Each cuts or pads its rows to fit n points. The matrix of a transform is symmetric, so the
# gradient is the same transform.

_fft: &transform
  args:
    x: tensor[..., m]
    n: int
    norm: str
    dtype: TypeId
  returns:
    y: {dtype: "tensor[..., n]", result_type: dtype}
  requires: n > 0
  imports: [slopes]
  numpy: y = np.fft.fft(x, n, norm=norm).astype(dtype, copy=False)
  grad: x.grad = slopes.resized(np.fft.fft(y.grad, norm=norm), m)
  examples:
    - x=tensor[2, 5], n=6, norm="backward", dtype="complex128"
    - x=tensor[2, 5], n=3, norm="ortho", dtype="complex128"

_ifft:
  <<: *transform
  numpy: y = np.fft.ifft(x, n, norm=norm).astype(dtype, copy=False)
  grad: x.grad = slopes.resized(np.fft.ifft(y.grad, norm=norm), m)

_rfft:
  <<: *transform
  returns:
    y: {dtype: "tensor[..., n // 2 + 1]", result_type: dtype}
  numpy: y = np.fft.rfft(x, n, norm=norm).astype(dtype, copy=False)
  grad: x.grad = slopes.resized(np.fft.fft(y.grad, n, norm=norm), m)

_irfft:
  <<: *transform
  numpy: y = np.fft.irfft(x, n, norm=norm).astype(dtype, copy=False)
  # A frequency stands for its negative too, unless it is its own.
  grad: |
    is_twice = 2 * np.arange(n // 2 + 1) % n != 0
    half = np.fft.ifft(y.grad, norm=norm)[..., : n // 2 + 1]
    x.grad = slopes.resized(np.where(is_twice, 2 * half, half), m)
  examples:
    - x=tensor[2, 5], n=6, norm="backward", dtype="float64"
    - x=tensor[2, 3], n=7, norm="forward", dtype="float64"
