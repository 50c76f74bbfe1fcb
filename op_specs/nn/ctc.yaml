ctc_loss_v2:
  doc: |
    The connectionist temporal classification loss of each of `n` sequences.

    It is minus the log of the summed probability of every path through the `t` frames that spells
    the target, once repeats are merged and blanks dropped. Frames and labels past a sequence's
    lengths are padding, and may hold anything. A target that no path spells has an infinite loss,
    or 0 with `zero_infinity`, and a gradient of 0 either way. `reduction` can only be "none".

    `log_alpha` holds, for each frame and each position in the target with blanks around its
    labels, the log probability of the paths that get there; padding holds -inf.

    The gradient is the exact one in `log_probs`. PyTorch's adds `exp(log_probs)`, which cancels
    in a `log_softmax` before the loss.

    >>> log_probs = np.log(np.full((2, 1, 2), 0.5))
    >>> loss, log_alpha = ctc_loss_v2(log_probs, np.array([[1]]), (2,), (1,))
    >>> np.exp(-loss).round(6)  # of the four paths, all but two blanks spell the target
    array([0.75])
  class: {name: CTCLossV2}
  args:
    log_probs: tensor[..., t, n, c]
    targets: tensor[..., n, s]
    input_lengths: tensor[..., n]
    target_lengths: tensor[..., n]
    blank: {dtype: int, default: 0, prim_init: true}
    reduction: {dtype: str, default: "'none'", prim_init: true}
    zero_infinity: {dtype: bool, default: false, prim_init: true}
  returns:
    neg_log_likelihood: tensor[..., n]
    log_alpha: tensor[..., n, t, 2 * s + 1]
  requires:
    - 0 <= blank < c
    - reduction == "none"
  dtype_formats:
    - float16, index, index, index -> float16, float32
    - bfloat16, index, index, index -> bfloat16, float32
    - float32, index, index, index -> float32, float32
    - float64, index, index, index -> float64, float64
  # State k is at k + 2 in both, so that every state has three predecessors.
  scratch:
    row: float64[2 * s + 3]
    labels: int64[2 * s + 3]
  cython: |
    cdef int64_t frames, size, i, frame, k
    cdef double stay, step, skip, top, total
    for i in range(n):
        frames, size = input_lengths[i], target_lengths[i]
        if not 0 <= frames <= t:
            fail("input_lengths must lie between 0 and the number of frames in log_probs")
        if not 0 <= size <= s:
            fail("target_lengths must lie between 0 and the number of columns in targets")
        for k in range(2 * s + 3):
            row[k], labels[k] = 0 if k == 2 else -INFINITY, blank
        for k in range(size):
            labels[2 * k + 3] = targets[i, k]
            if not 0 <= labels[2 * k + 3] < c or labels[2 * k + 3] == blank:
                fail("targets must be classes of log_probs other than the blank")
        for frame in range(t):
            for k in range(2 * s + 2, 1, -1):
                if frame >= frames or k > 2 * size + 2:
                    log_alpha[i, frame, k - 2] = -INFINITY
                    continue
                stay, step = row[k], row[k - 1]
                skip = row[k - 2] if labels[k] != labels[k - 2] else -INFINITY
                if step > stay:  # the largest goes first, and needs no exp
                    stay, step = step, stay
                if skip > stay:
                    stay, skip = skip, stay
                total = 1
                if step != -INFINITY:
                    total += exp(step - stay)
                if skip != -INFINITY:
                    total += exp(skip - stay)
                row[k] = stay + log(total) + log_probs[frame, i, labels[k]]
                log_alpha[i, frame, k - 2] = row[k]
        stay, step = row[2 * size + 2], row[2 * size + 1]
        top = max(stay, step, -1e308)
        top += log(exp(stay - top) + exp(step - top))
        neg_log_likelihood[i] = 0 if zero_infinity and top == -INFINITY else -top
  imports: [ctc]
  numpy: |
    loss, log_alpha = ctc.forward(log_probs, targets, input_lengths, target_lengths, blank)
    neg_log_likelihood = np.where(zero_infinity & (loss == np.inf), 0, loss)
  grad: |
    log_probs.grad = ops._ctc_loss_v2_grad(
        log_alpha, log_alpha.grad, neg_log_likelihood.grad,
        targets, input_lengths, target_lengths, blank, c,
    )
  examples:
    - >-
      log_probs=tensor[5, 2, 4], targets=np.array([[1, 1, 3], [2, 3, -1]]),
      input_lengths=np.array([5, 4]), target_lengths=np.array([3, 2])
    - >-
      log_probs=tensor[3, 3, 3], targets=np.array([[0, 1], [1, 1], [0, 0]]),
      input_lengths=np.array([3, 2, 1]), target_lengths=np.array([2, 2, 0]),
      blank=2, zero_infinity=True

_ctc_loss_v2_grad:
  doc: An op of its own, so that inference need not walk an unknown number of frames.
  args:
    log_alpha: tensor[..., n, t, states]
    log_alpha_cotangent: tensor[..., n, t, states]
    loss_cotangent: tensor[..., n]
    targets: tensor[..., n, s]
    input_lengths: tensor[..., n]
    target_lengths: tensor[..., n]
    blank: int
    c: int
  returns:
    gradient: tensor[..., t, n, c]
  dtype_formats:
    - float32, float32, float32, int64, int64, int64 -> float32
    - float64, float64, float64, int64, int64, int64 -> float64
  imports: [ctc]
  numpy: |
    labels = ctc.with_blanks(targets, blank)
    by_state = ctc.backward(
        log_alpha, log_alpha_cotangent, loss_cotangent, labels, input_lengths, target_lengths
    )
    gradient = np.swapaxes(by_state @ (labels[..., None] == np.arange(c)), -2, -3)
  examples:
    - >-
      log_alpha=tensor[2, 4, 5], log_alpha_cotangent=tensor[2, 4, 5], loss_cotangent=tensor[2],
      targets=np.array([[1, 2], [2, 2]]), input_lengths=np.array([4, 3]),
      target_lengths=np.array([2, 1]), blank=0, c=3
