matmul:
  doc: |
    The product of two matrices, either of which can be transposed first.

    >>> matmul(np.array([[1, 2]]), np.array([[3, 4], [5, 6]]), transpose_b=True)
    array([[11, 17]])
  class: {name: MatMul}
  args:
    input: tensor[m, k]
    mat2: tensor[p, n]
    transpose_a: &flag {dtype: bool, default: false, prim_init: true}
    transpose_b: *flag
  returns:
    output: tensor[k if transpose_a else m, p if transpose_b else n]
  requires: &inner_sizes_agree
    - (m if transpose_a else k) == (n if transpose_b else p)
  dtype_formats: any
  imports: [precision]
  numpy: |
    output = precision.matmul(input.T if transpose_a else input, mat2.T if transpose_b else mat2)
  examples:
    - input=tensor[2, 3], mat2=tensor[3, 4]
    - input=tensor[3, 2], mat2=tensor[4, 3], transpose_a=True, transpose_b=True

batch_mat_mul:
  doc: |
    Products of the matrices in the last two axes, which can be transposed first.

    The axes before those broadcast.

    >>> batch_mat_mul(np.ones((5, 1, 2, 3)), np.ones((6, 4, 3)), transpose_b=True).shape
    (5, 6, 2, 4)
  args:
    x: tensor[..., m, k]
    y: tensor[..., p, n]
    transpose_a: *flag
    transpose_b: *flag
  returns:
    output: tensor[..., k if transpose_a else m, p if transpose_b else n]
  requires: *inner_sizes_agree
  dtype_formats: any
  imports: [precision]
  numpy: output = precision.matmul(x.mT if transpose_a else x, y.mT if transpose_b else y)
  examples:
    - x=tensor[2, 2, 3], y=tensor[2, 3, 4]
    - x=tensor[2, 1, 3, 2], y=tensor[3, 4, 3], transpose_a=True, transpose_b=True

trace:
  doc: |
    The sum of a matrix's main diagonal. The dtype stays, so integers wrap around.

    >>> print(trace(np.array([[1, 2, 3], [4, 5, 6]])))
    6
  args:
    input: tensor[m, n]
  returns:
    output: tensor[]
  dtype_formats: any
  imports: [precision]
  numpy: output = np.trace(input, dtype=precision.wide(input.dtype))
