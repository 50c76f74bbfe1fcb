nllloss:
  doc: |
    Minus each row's log probability at its label, times that class's `weight`.

    Also gives the sum of the weights that were used, by which "mean" divides. A row labelled
    `ignore_index` counts for nothing. `reduction` is "none", "sum" or "mean".

    >>> nllloss(np.array([[-1.0, -2.0], [-3.0, -6.0]]), np.array([0, 1]), np.array([3.0, 1.0]))
    (np.float64(2.25), np.float64(4.0))
  class: {name: NLLLoss}
  args:
    logits: tensor[n, c]
    labels: tensor[n]
    weight: tensor[c]
    reduction: &reduction {dtype: str, default: "'mean'", prim_init: true}
    ignore_index: {dtype: int, default: -100, prim_init: true}
  returns:
    loss: tensor
    total_weight: tensor
  requires: reduction in ("none", "sum", "mean")
  dtype_formats: floating, index, floating -> floating, floating
  numpy: |
    loss, weights = ops._label_losses(logits, labels, weight, ignore_index)
    total_weight = np.sum(weights, dtype=np.float64)
    loss = ops._reduced_loss(loss, reduction, total_weight)
  examples:
    - logits=tensor[4, 3], labels=[2, 0, -100, 2], weight=tensor[3].in_range(0.5, 2)
    - logits=tensor[3, 2], labels=[0, 1, 0], weight=tensor[2], reduction="none", ignore_index=1

_label_losses:
  args:
    logits: tensor[..., c]
    label: tensor
    weight: tensor[..., c]
    ignore_index: int
  returns:
    loss: tensor
    used: tensor
  dtype_formats:
    - float32, int64, float32 -> float32, float32
    - float64, int64, float64 -> float64, float64
  formula: |
    if label != ignore_index:
        if not 0 <= label < c:
            fail("labels must be classes of logits, or ignore_index")
        loss, used = -weight[label] * logits[label], weight[label]
  examples:
    - logits=tensor[3, 4], label=[3, -1, 0], weight=tensor[4], ignore_index=-1

kl_div_loss:
  doc: |
    `labels * (log(labels) - logits)`, or 0 where `labels` is not positive.

    `reduction` is "none", "sum", "mean", or "batchmean", which divides the sum by the size of the
    first axis. For rows of log probabilities and of probabilities, that is their mean
    Kullback-Leibler divergence.

    >>> kl_div_loss(np.log([0.5, 0.5]), np.array([1.0, 0.0]), "none").round(4)
    array([0.6931, 0.    ])
  class: {name: KLDivLoss}
  args:
    logits: tensor
    labels: tensor
    reduction: *reduction
  returns:
    output: tensor
  requires:
    - logits.shape == labels.shape
    - reduction in ("none", "sum", "mean", "batchmean")
    - reduction != "batchmean" or logits.ndim > 0
  dtype_formats: floating
  numpy: |
    count = logits.shape[0] if reduction == "batchmean" else logits.size
    output = ops._reduced_loss(ops._kl_terms(logits, labels), reduction, count)
  examples:
    - logits=tensor[2, 3], labels=tensor[2, 3].in_range(0.1, 1), reduction="batchmean"
    - logits=tensor[4], labels=tensor[4].in_range(0.1, 1), reduction="none"

_kl_terms:
  args:
    logits: tensor
    labels: tensor
  returns:
    loss: tensor
  formula: loss = 0 if labels <= 0 else labels * (log(labels) - logits)

smooth_l1_loss:
  doc: |
    The distance of `prediction` from `target`, rounded off to a parabola below `beta`.

    A distance `d` gives `d * d / (2 * beta)` there, and `d - beta / 2` elsewhere. `reduction` is
    "none", "sum" or "mean".

    >>> smooth_l1_loss(np.array([0.5, -3.0]), np.zeros(2))
    array([0.125, 2.5  ])
  args:
    prediction: tensor
    target: tensor
    beta: {dtype: float, default: 1.0, prim_init: true, type_cast: "int, bool"}
    reduction: {<<: *reduction, default: "'none'"}
  returns:
    output: tensor
  requires:
    - prediction.shape == target.shape
    - beta > 0
    - reduction in ("none", "sum", "mean")
  dtype_formats: floating
  numpy: |
    losses = ops._smooth_l1_terms(prediction, target, beta)
    output = ops._reduced_loss(losses, reduction, target.size)
  examples:
    - prediction=tensor[2, 3], target=tensor[2, 3]
    - prediction=tensor[5], target=tensor[5], beta=0.5, reduction="mean"

_smooth_l1_terms:
  args:
    prediction: tensor
    target: tensor
    beta: {dtype: float, default: 1.0}
  returns:
    loss: tensor
  # Squaring `gap`, not its abs, keeps the second derivative at 0.
  formula: |
    gap = prediction - target
    loss = 0.5 * gap * (gap / beta) if abs(gap) < beta else abs(gap) - 0.5 * beta

binary_cross_entropy_with_logits:
  doc: |
    The cross entropy of the probabilities `target` and `sigmoid(input)`, without overflow.

    `weight` scales each loss, and `posWeight` the part of it that comes from the positive class.
    Both broadcast to the input. `reduction` is "none", "sum" or "mean".

    >>> binary_cross_entropy_with_logits(np.array([-999.0, 999.0]), np.zeros(2))
    np.float64(499.5)
  class: {name: BCEWithLogitsLoss}
  args:
    input: tensor
    target: tensor
    weight: &optional {dtype: tensor, default: None}
    posWeight: *optional
    reduction: *reduction
  returns:
    out: tensor
  requires:
    - input.shape == target.shape
    - reduction in ("none", "sum", "mean")
  dtype_formats: floating
  numpy: |
    scales = (1 if w is None else ops._broadcast_to(w, input.shape) for w in (weight, posWeight))
    out = ops._reduced_loss(ops._logistic_terms(input, target, *scales), reduction, input.size)
  examples:
    - >-
      input=tensor[2, 3], target=tensor[2, 3].in_range(0, 1),
      weight=tensor[2, 1], posWeight=tensor[3]
    - input=tensor[4], target=tensor[4].in_range(0, 1), reduction="none"

_logistic_terms:
  args:
    x: tensor
    target: tensor
    weight: tensor
    positive: tensor
  returns:
    loss: tensor
  formula: loss = weight * (positive * target * softplus(-x) + (1 - target) * softplus(x))

_reduced_loss:
  doc: The losses, their sum, or for any other reduction their sum divided by `count`.
  args:
    losses: tensor
    reduction: str
    count: tensor
  returns:
    y: tensor
  dtype_formats: floating, float64 -> floating
  numpy: |
    y = losses if reduction == "none" else np.sum(losses, dtype=np.float64)
    if reduction not in ("none", "sum"):
        with np.errstate(all="ignore"):  # the mean of nothing is NaN
            y = y / count
  examples:
    - losses=tensor[2, 3], reduction="mean", count=tensor.in_range(1, 6)
