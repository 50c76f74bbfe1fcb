# With `vmap: elementwise` a body gets the whole batch, on more axes in front.
scalar_summary: &summary
  doc: |
    Gives one number to the open `opgen.SummaryRecord`, for a curve. With none open it does nothing.

    Under vmap it gives the number of each item.

    >>> scalar_summary("loss", 0.25)
  args:
    name: str
    value: tensor
  returns: {}
  requires:
    - len(name) > 0
    - value.size == 1
  dtype_formats: [real, bool]
  labels:
    side_effect_io: true
  imports: [summaries]
  numpy: summaries.send("scalar", name, value)
  vmap: elementwise
  non-differentiable: true
  examples:
    - name="loss", value=tensor[1]

histogram_summary:
  <<: *summary
  doc: |
    Gives the open `opgen.SummaryRecord` a histogram of the finite elements of `value`.

    With none open it does nothing. Under vmap there is one histogram of the whole batch.

    >>> histogram_summary("weights", np.linspace(-1, 1, 100))
  requires: len(name) > 0
  numpy: summaries.send("histogram", name, value)
  examples:
    - name="weights", value=tensor[2, 3]

image_summary:
  <<: *summary
  doc: |
    Gives the open `opgen.SummaryRecord` some images, as one picture with eight to a row.

    `value` has the axes (image, channel, height, width), and its channels are grey, RGB or RGBA.
    Floats go from 0 to 1 and integers from 0 to 255, and both are clipped. With no record open it
    does nothing. Under vmap the picture has the images of all items.

    >>> image_summary("inputs", np.zeros((2, 3, 8, 8)))
  requires:
    - len(name) > 0
    - value.ndim == 4 and value.shape[1] in (1, 3, 4)
  numpy: summaries.send("image", name, value)
  examples:
    - name="inputs", value=tensor[2, 3, 4, 5]

tensor_summary:
  <<: *summary
  doc: |
    Gives the open `opgen.SummaryRecord` all of `value`. With none open it does nothing.

    Under vmap it gives the whole batch, which comes first. bfloat16 is written as float32.

    >>> tensor_summary("logits", np.eye(2))
  requires: len(name) > 0
  dtype_formats: any
  numpy: summaries.send("tensor", name, value)
  examples:
    - name="logits", value=tensor[2, 3]
