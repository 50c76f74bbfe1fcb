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
    rows, columns = positions.windows(x.shape[2:], ksizes, strides, dilations, pads)
    y = np.pad(x, ((0, 0), (0, 0), (pads[0],) * 2, (pads[-1],) * 2))[:, :, rows, columns]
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
  imports: [positions]
  numpy: |
    (height, width), top, left = output_size, padding[0], padding[-1]
    rows, columns = positions.windows(output_size, kernel_size, stride, dilation, padding)
    positions.check_shape("x", x.shape, (*x.shape[:2], *rows.shape))
    padded = height + 2 * top, width + 2 * left, *x.shape[:2]
    images = ops._scatter_add(x.transpose(2, 3, 0, 1), (rows, columns), padded)
    y = images[ops._arange(height)[:, None] + top, ops._arange(width) + left].transpose(2, 3, 0, 1)
  examples:
    - x=tensor[2, 2, 4, 6], output_size=(3, 4), kernel_size=2
    - >-
      x=tensor[1, 2, 6, 2], output_size=(4, 3), kernel_size=(2, 3), stride=(2, 1),
      dilation=(2, 1), padding=(1, 0)
