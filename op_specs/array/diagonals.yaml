tril:
  doc: |
    Matrices with zeros above a diagonal, which is counted upward from the main one.

    >>> tril(np.ones((2, 3), int))
    array([[1, 0, 0],
           [1, 1, 0]])
  args:
    x: tensor[..., m, n]
    diagonal: {dtype: int, default: 0, prim_init: true, type_cast: tensor}
  returns:
    y: tensor[..., m, n]
  dtype_formats: any
  numpy: y = np.tril(x, diagonal)

triu:
  doc: |
    Matrices with zeros below a diagonal, which is counted upward from the main one.

    >>> triu(np.ones((2, 3), int), 1)
    array([[0, 1, 1],
           [0, 0, 1]])
  args:
    input: tensor[..., m, n]
    diagonal: {dtype: int, default: 0, prim_init: true, type_cast: tensor}
  returns:
    output: tensor[..., m, n]
  dtype_formats: any
  numpy: output = np.triu(input, diagonal)

diag:
  doc: |
    A tensor of twice the rank, with `input[i, j]` at `[i, j, i, j]` and zeros elsewhere.

    >>> diag(np.array([1, 2]))
    array([[1, 0],
           [0, 2]])
  args:
    input: tensor
  returns:
    output: tensor
  requires: input.ndim > 0
  dtype_formats: any
  numpy: output = np.diag(input.ravel()).reshape(input.shape * 2)
  examples:
    - input=tensor[3]
    - input=tensor[2, 3]

matrix_diag_v3:
  doc: |
    Matrices with the given diagonals, and `padding_value` elsewhere.

    `k` is one diagonal, counted upward from the main one, or the lowest and highest of a band.
    The last axis of `x` runs along a diagonal. For a band the axis before it holds the diagonals,
    highest first, and `align` says at which end of its row a shorter one lies: first for those
    above the main diagonal, then for those below.

    A size of -1 is the smallest that fits. If both are -1 the matrices are square.

    >>> matrix_diag_v3(np.array([[0, 1, 2], [3, 4, 5]]), (0, 1), -1, -1, 9)
    array([[3, 1, 9],
           [9, 4, 2],
           [9, 9, 5]])
  args:
    x: tensor
    k: {dtype: "tuple[int]", type_cast: "int, tensor"}
    num_rows: {dtype: int, type_cast: tensor}
    num_cols: {dtype: int, type_cast: tensor}
    padding_value: tensor
    align: {dtype: str, default: "'RIGHT_LEFT'", prim_init: true}
  returns:
    y: tensor
  requires:
    - align in ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
    - len(k) in (1, 2) and k[0] <= k[-1]
    - padding_value.ndim == 0
    - x.ndim > 0
    - k[0] == k[-1] or x.ndim > 1 and x.shape[-2] == k[-1] - k[0] + 1
    - num_rows == -1 or num_rows >= x.shape[-1] - min(k[-1], 0)
    - num_cols == -1 or num_cols >= x.shape[-1] + max(k[0], 0)
    # The longest diagonal reaches the edge.
    - num_rows in (-1, x.shape[-1] - min(k[-1], 0)) or num_cols in (-1, x.shape[-1] + max(k[0], 0))
  dtype_formats: any
  imports: [positions]
  numpy: |
    batch, length = x.shape[: -1 if k[0] == k[-1] else -2], x.shape[-1]
    diagonals = x.reshape(*batch, (k[-1] - k[0] + 1) * length)
    values = np.concatenate([diagonals, ops.broadcast_to(padding_value, (*batch, 1))], -1)
    y = np.take(values, positions.band(k[0], k[-1], length, num_rows, num_cols, align), -1)
  examples:
    - x=tensor[2, 3], k=1, num_rows=-1, num_cols=-1, padding_value=tensor[()]
    - x=tensor[2, 4, 3], k=(-1, 2), num_rows=3, num_cols=4, padding_value=tensor[()]
    - x=tensor[2, 2], k=(-2, -1), num_rows=-1, num_cols=3, padding_value=tensor[()], align="LEFT_RIGHT"
