im2col:
  doc: |
    The sliding windows of images (N, C, H, W), as (N, C, elements of a window, windows).

    Each attribute is an int or a pair for height and width. `pads` adds zeros on both sides.

    >>> im2col(np.arange(6).reshape(1, 1, 2, 3), 2)[0, 0]
    array([[0, 1],
           [1, 2],
           [3, 4],
           [4, 5]])
  class: {name: Im2Col}
  args:
    x: tensor
    ksizes: &pair {dtype: "tuple[int]", prim_init: true, type_cast: int}
    strides: &ones {<<: *pair, default: 1}
    dilations: *ones
    pads: &zeros {<<: *pair, default: 0}
  returns:
    y: tensor
  requires:
    - x.ndim == 4
    - all(len(pair) in (1, 2) for pair in (ksizes, strides, dilations, pads))
    - min(ksizes + strides + dilations) > 0
    - min(pads) >= 0
  dtype_formats: any
  imports: [positions]
  numpy: |
    places = positions.windows(x.shape[2:], ksizes, strides, dilations, pads)
    pixels = x.reshape(*x.shape[:2], x.shape[2] * x.shape[3])
    if x.dtype.kind in "biuc":
        y = positions.spread(pixels, places, 2)
    else:
        y = ops._picked(pixels, places.ravel()).reshape(*x.shape[:2], *places.shape)
  # This serves every order, so _picked needs no kernels for derivatives.
  grad: x.grad = ops.col2im(y.grad, x.shape[2:], ksizes, dilations, pads, strides)
  examples:
    - x=tensor[2, 2, 3, 4], ksizes=2
    - x=tensor[1, 2, 4, 3], ksizes=(2, 3), strides=(2, 1), dilations=(2, 1), pads=(1, 0)

col2im:
  doc: |
    The adjoint of `im2col`: adds sliding windows up into images of the size `output_size`.

    `x` is (N, C, elements of a window, windows), and the result is (N, C, H, W). Each attribute is
    an int or a pair for height and width.

    >>> col2im(np.ones((1, 1, 4, 2)), (2, 3), 2)[0, 0]
    array([[1., 2., 1.],
           [1., 2., 1.]])
  class: {name: Col2Im}
  args:
    x: tensor
    output_size: {dtype: "tuple[int]", type_cast: tensor}
    kernel_size: *pair
    dilation: *ones
    padding: *zeros
    stride: *ones
  returns:
    y: tensor
  requires:
    - x.ndim == 4
    - len(output_size) == 2
    - all(len(pair) in (1, 2) for pair in (kernel_size, dilation, padding, stride))
    - min(kernel_size + dilation + stride) > 0
    - min(output_size + padding) >= 0
  dtype_formats: numeric
  imports: [math, positions]
  numpy: |
    places = positions.windows(output_size, kernel_size, stride, dilation, padding)
    positions.check_shape("x", x.shape, (*x.shape[:2], *places.shape))
    pixels = ops.unsorted_segment_sum(x.transpose(2, 3, 0, 1), places, math.prod(output_size))
    y = pixels.transpose(1, 2, 0).reshape(*x.shape[:2], *output_size)
  examples:
    - x=tensor[2, 2, 4, 6], output_size=(3, 4), kernel_size=2
    - >-
      x=tensor[1, 2, 6, 2], output_size=(4, 3), kernel_size=(2, 3), stride=(2, 1),
      dilation=(2, 1), padding=(1, 0)

_picked:
  args:
    x: tensor[..., n]
    places: tensor[m]
  returns:
    y: tensor[..., m]
  dtype_formats:
    - float32, int64 -> float32
    - float64, int64 -> float64
  non-differentiable: true
  formula: y[i] = x[places[i]] if 0 <= places[i] < n else 0
  examples:
    - x=tensor[2, 3], places=[2, -1, 0, 2]
