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
  formula: |
    log_alpha[:] = -inf
    for i in range(n):
        frames, size = int(input_lengths[i]), int(target_lengths[i])
        if not 0 <= frames <= t:
            fail("input_lengths must lie between 0 and the number of frames in log_probs")
        if not 0 <= size <= s:
            fail("target_lengths must lie between 0 and the number of columns in targets")
        # State k is at k + 2 in both, so that every state has three predecessors.
        labels, row = full(2 * s + 3, blank), full(2 * s + 3, -inf, float64)
        row[2], states = 0, 2 * max(min(size, s), 0) + 1
        for k in range(states // 2):
            labels[2 * k + 3] = label = int(targets[i, k])
            if not 0 <= label < c or label == blank:
                fail("targets must be classes of log_probs other than the blank")
        for frame in range(min(frames, t)):
            near, far = zeros(states, float64), zeros(states, float64)
            for k in range(states):
                near[k] = logaddexp(row[k + 2], row[k + 1])
                far[k] = row[k] if labels[k + 2] != labels[k] else -inf
            for k in range(states):
                # The labels were checked. The clip shows that to the compiler.
                score = log_probs[frame, i, clip(labels[k + 2], 0, c - 1)]
                row[k + 2] = logaddexp(near[k], far[k]) + score
            reached = row[2:states + 2]
            log_alpha[i, frame, :states] = where(reached == -inf, -inf, reached)
        loss = -logaddexp(row[states + 1], row[states])
        neg_log_likelihood[i] = (0 if zero_infinity else inf) if loss == inf else loss
  examples:
    - >-
      log_probs=tensor[5, 2, 4], targets=np.array([[1, 1, 3], [2, 3, -1]]),
      input_lengths=np.array([5, 4]), target_lengths=np.array([3, 2])
    - >-
      log_probs=tensor[3, 3, 3], targets=np.array([[0, 1], [1, 1], [0, 0]]),
      input_lengths=np.array([3, 2, 1]), target_lengths=np.array([2, 2, 0]),
      blank=2, zero_infinity=True
