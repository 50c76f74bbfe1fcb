grid_sampler_2d:
  doc: |
    Samples images (N, C, H, W) at the points of `grid`, which is (N, rows, columns, 2).

    A point is (x, y), where -1 and 1 are the image's outer edges, or with `align_corners` the
    centres of its outer pixels. `interpolation_mode` is "bilinear" or "nearest", which rounds a
    half away from zero. Outside the image, `padding_mode` gives "zeros", the nearest pixel on the
    "border", or a "reflection" about -1 and 1.

    >>> image, points = np.array([[[[0.0, 4.0]]]]), np.array([[[[0.0, 0.0], [1.0, 0.0]]]])
    >>> grid_sampler_2d(image, points, padding_mode="border")
    array([[[[2., 4.]]]])
  class: {name: GridSampler2D}
  args:
    input_x: tensor[..., c, h, w]
    grid: tensor[..., rows, columns, 2]
    interpolation_mode: {dtype: str, default: "'bilinear'", prim_init: true}
    padding_mode: {dtype: str, default: "'zeros'", prim_init: true}
    align_corners: {dtype: bool, default: false, prim_init: true}
  returns:
    output: tensor[..., c, rows, columns]
  requires:
    - input_x.ndim == grid.ndim == 4
    - input_x.shape[0] == grid.shape[0]
    - interpolation_mode in ("bilinear", "nearest")
    - padding_mode in ("zeros", "border", "reflection")
  dtype_formats: floating
  numpy: |
    points = grid.reshape(*grid.shape[:-3], 1, rows * columns, 2)  # the same for all channels
    x = ops._in_pixels(points[..., 0], w, padding_mode, align_corners)
    y = ops._in_pixels(points[..., 1], h, padding_mode, align_corners)
    samples = ops._sampled(input_x, x, y, interpolation_mode == "nearest")
    output = samples.reshape(*samples.shape[:-1], rows, columns)
  examples:
    - input_x=tensor[2, 2, 3, 4], grid=tensor[2, 2, 3, 2].in_range(-1.3, 1.3)
    - >-
      input_x=tensor[1, 2, 3, 2], grid=tensor[1, 3, 1, 2],
      padding_mode="reflection", align_corners=True
    - >-
      input_x=tensor[1, 1, 2, 3], grid=tensor[1, 2, 2, 2],
      interpolation_mode="nearest", padding_mode="border"

_in_pixels:
  args:
    coordinate: tensor
    size: int
    padding_mode: str
    align_corners: bool
  returns:
    place: tensor
  dtype_formats: float64
  derivatives: 0  # they cost little beside those of _sampled
  formula: |
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    part = (coordinate + 1) / 2
    if padding_mode == "reflection":
        part = abs(part - 2 * rint(part / 2))
    place = low + part * span
    if padding_mode != "zeros":  # unlike clip, this gives the edge itself no slope
        place = 0 if place <= 0 else size - 1 if place >= size - 1 else place
  examples:
    - coordinate=tensor[5], size=4, padding_mode="reflection", align_corners=False

_sampled:
  args:
    image: tensor[..., h, w]
    x: tensor[..., n]
    y: tensor[..., n]
    nearest: bool
  returns:
    samples: tensor[..., n]
  dtype_formats: float64
  formula: |
    def whole(place):
        return trunc(place + copysign(0.5, place)) if nearest else floor(place)

    def pixel(row, column):
        return image[int(row), int(column)] if 0 <= row < h and 0 <= column < w else 0

    for i in range(n):
        row, column = whole(y[i]), whole(x[i])
        down, across, first = y[i] - row, x[i] - column, pixel(row, column)
        top = (1 - across) * first + across * pixel(row, column + 1)
        bottom = (1 - across) * pixel(row + 1, column) + across * pixel(row + 1, column + 1)
        samples[i] = first if nearest else (1 - down) * top + down * bottom
