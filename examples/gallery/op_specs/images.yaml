conv2d:
  doc: Slides a filter over one channel, with no padding.
  args:
    image: tensor[..., h, w]
    filter: tensor[..., a, b]
  returns:
    y: tensor[..., h - a + 1, w - b + 1]
  formula: y[i, j] = sum(image[i:i + a, j:j + b] * filter)

max_pool:
  doc: The largest value of each square, with no overlap.
  args:
    image: tensor[..., h, w]
    size: {dtype: int, default: 2}
  returns:
    y: tensor[..., h // size, w // size]
  requires: size > 0
  formula: y[i, j] = max(image[i * size:(i + 1) * size, j * size:(j + 1) * size])

bilinear:
  doc: Samples an image between its pixels. A place outside takes the nearest edge.
  args:
    image: tensor[h, w]
    row: tensor
    column: tensor
  returns:
    y: tensor
  requires: [h > 1, w > 1]
  formula: |
    r, c = clip(row, 0, h - 1), clip(column, 0, w - 1)
    i, j = min(int(r), h - 2), min(int(c), w - 2)
    top = image[i, j] + (c - j) * (image[i, j + 1] - image[i, j])
    bottom = image[i + 1, j] + (c - j) * (image[i + 1, j + 1] - image[i + 1, j])
    y = top + (r - i) * (bottom - top)

sobel:
  doc: The strength of the edges inside an image.
  args:
    image: tensor[..., h, w]
  returns:
    y: tensor[..., h - 2, w - 2]
  formula: |
    across, down = image[:, 2:] - image[:, :-2], image[2:] - image[:-2]
    gx = across[:-2] + 2 * across[1:-1] + across[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    y = hypot(gx, gy)
