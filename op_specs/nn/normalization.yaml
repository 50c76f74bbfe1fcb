rms_norm:
  doc: |
    Divides each row by its root mean square, and scales it by `weight`.

    >>> rms_norm(np.array([3.0, 4.0]), np.ones(2), eps=0).round(4)
    array([0.8485, 1.1314])
  args:
    x: tensor[..., n]
    weight: tensor[..., n]
    eps: {dtype: float, default: 1e-6, prim_init: true}
  returns:
    y: tensor[..., n]
  dtype_formats: [float32, float64]
  formula: y = x * rsqrt(mean(x * x) + eps) * weight

layer_norm:
  doc: |
    Standardises over the axes from `begin_norm_axis` on, then scales by `gamma` and adds `beta`.

    Those two have the shape of the axes from `begin_params_axis` on. The mean and the biased
    variance come back too, with size 1 on the reduced axes, and as float32 for 16-bit floats.

    >>> layer_norm(np.array([[1.0, 5.0]]), np.ones(2), np.zeros(2), epsilon=0)
    (array([[-1.,  1.]]), array([[3.]]), array([[4.]]))
  args:
    input_x: tensor
    gamma: tensor
    beta: tensor
    begin_norm_axis: {dtype: int, default: 1, prim_init: true}
    begin_params_axis: {dtype: int, default: 1, prim_init: true}
    epsilon: {dtype: float, default: 1e-7, prim_init: true}
  returns:
    output_x: tensor
    mean: tensor
    variance: tensor
  requires:
    - -input_x.ndim <= begin_norm_axis < input_x.ndim
    - -input_x.ndim <= begin_params_axis < input_x.ndim
    - gamma.shape == input_x.shape[begin_params_axis:]
    - beta.shape == gamma.shape
  dtype_formats: &with_statistics
    - float16, float16, float16 -> float16, float32, float32
    - bfloat16, bfloat16, bfloat16 -> bfloat16, float32, float32
    - float32
    - float64
  imports: [math]
  numpy: |
    outer, inner = input_x.shape[:begin_norm_axis], input_x.shape[begin_norm_axis:]

    def rows(x):
        lead = x.shape[: -len(inner)]
        whole = x if x.ndim >= len(inner) else np.broadcast_to(x, inner)
        return whole.reshape(*lead, math.prod(inner))

    y, *statistics = ops._layer_norm_rows(rows(input_x), rows(gamma), rows(beta), epsilon)
    output_x = y.reshape(input_x.shape)
    mean, variance = (np.reshape(each, outer + (1,) * len(inner)) for each in statistics)
  examples:
    - input_x=tensor[3, 5], gamma=tensor[5], beta=tensor[5]
    - input_x=tensor[2, 3, 4], gamma=tensor[4], beta=tensor[4], begin_params_axis=-1
    - input_x=tensor[2, 3, 4], gamma=tensor[3, 4], beta=tensor[3, 4], begin_norm_axis=2, epsilon=0.1

_layer_norm_rows:
  args:
    x: tensor[..., n]
    gamma: tensor[..., n]
    beta: tensor[..., n]
    epsilon: {dtype: float, default: 1e-7}
  returns:
    y: tensor[..., n]
    center: tensor[...]
    variance: tensor[...]
  dtype_formats: *with_statistics
  formula: |
    middle = mean(x)
    deviation = x - middle
    spread = mean(deviation * deviation)
    y = deviation * rsqrt(spread + epsilon) * gamma + beta
    center, variance = middle, spread

group_norm:
  doc: |
    Standardises each of `num_groups` groups of channels in an input (N, C, ...).

    `weight` and `bias` then scale and shift each channel. Each group's mean and
    `1 / sqrt(variance + eps)` come back too, as (N, num_groups).

    >>> group_norm(np.array([[1.0, 5.0, 0.0, 8.0]]), 2, eps=0)
    (array([[-1.,  1., -1.,  1.]]), array([[3., 4.]]), array([[0.5 , 0.25]]))
  args:
    input: tensor
    num_groups: int
    weight: &per_channel {dtype: tensor, default: None}
    bias: *per_channel
    eps: {dtype: float, default: 1e-5}
  returns:
    out: tensor
    meanOut: tensor
    rstdOut: tensor
  requires:
    - input.ndim > 1
    - num_groups > 0 and input.shape[1] % num_groups == 0
    - weight is None or weight.shape == input.shape[1:2]
    - bias is None or bias.shape == input.shape[1:2]
  dtype_formats: floating
  imports: [math]
  numpy: |
    channels, places = input.shape[1], math.prod(input.shape[2:])
    groups = num_groups, channels // num_groups * places

    def rows(values, default):
        if values is None:
            return ops._broadcast_to(input.dtype.type(default), groups)
        return ops._broadcast_to(values[:, None], (channels, places)).reshape(groups)

    x = input.reshape(input.shape[0], *groups)
    y, meanOut, variance = ops._layer_norm_rows(x, rows(weight, 1), rows(bias, 0), eps)
    out, rstdOut = y.reshape(input.shape), (variance + eps) ** -0.5
  examples:
    - input=tensor[2, 4, 3], num_groups=2, weight=tensor[4], bias=tensor[4]
    - input=tensor[2, 3, 2, 2], num_groups=1, eps=0.1
