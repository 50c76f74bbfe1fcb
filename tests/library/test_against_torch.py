"""The losses, GroupNorm, sampling, distances, running totals and special functions."""

import itertools

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from torch.nn import functional

import opgen
import opgen_ops as ops
from opgen import TensorSpec

RNG = np.random.default_rng(0)
REDUCTIONS = "none", "sum", "mean"
LABELS = np.array([2, 0, 1, 2, 1])


def normal(*shape):
    return RNG.normal(size=shape)


def positive(*shape):
    return RNG.uniform(0.1, 1, shape)


def assert_close(actual, expected, tolerance=1e-10):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.float64(actual), expected, rtol=tolerance, atol=tolerance)


def running(accumulate, start, exclusive, reverse):
    def reference(x):
        x = x.flip(1) if reverse else x
        totals = accumulate(functional.pad(x, (0, 0, 1, 0), value=start), 1)
        totals = totals[:, :-1] if exclusive else totals[:, 1:]
        return totals.flip(1) if reverse else totals

    return reference


def nll_loss(logits, weight, reduction):
    """torch's own has no gradient in `weight`."""
    used = weight[LABELS] * torch.tensor(LABELS != 1)
    losses = used * functional.nll_loss(logits, torch.tensor(LABELS), reduction="none")
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / used.sum()}[reduction]


def cases():
    """A name, our function, torch's, and the arguments."""
    for r in REDUCTIONS:
        yield (
            f"nllloss {r}",
            lambda x, w, r=r: ops.nllloss(x, LABELS, w, r, 1)[0],
            lambda x, w, r=r: nll_loss(x, w, r),
            [normal(5, 3), positive(3)],
        )
        yield (
            f"smooth_l1_loss {r}",
            ops.SmoothL1Loss(0.7, r),
            torch.nn.SmoothL1Loss(reduction=r, beta=0.7),
            [normal(3, 5), normal(3, 5)],
        )
        weights = positive(3, 1), positive(5)
        yield (
            f"binary_cross_entropy_with_logits {r}",
            lambda x, t, r=r, w=weights: ops.BCEWithLogitsLoss(r)(
                x, t, *(each.astype(x.dtype) for each in w)
            ),
            torch.nn.BCEWithLogitsLoss(
                torch.tensor(weights[0]), reduction=r, pos_weight=torch.tensor(weights[1])
            ),
            [normal(3, 5), positive(3, 5)],
        )
    for r in "none", "sum", "batchmean":
        yield (
            f"kl_div_loss {r}",
            ops.KLDivLoss(r),
            torch.nn.KLDivLoss(reduction=r),
            [normal(3, 5), positive(3, 5)],
        )
    for count in 1, 2, 3:
        yield (
            f"group_norm of {count}",
            lambda x, *more: ops.group_norm(x, 2, *more)[0],
            lambda x, *more: functional.group_norm(x, 2, *more),
            [normal(2, 6, 2, 3), normal(6), normal(6)][:count],
        )
    for p in 0.5, 1, 2, 3, np.inf:
        yield (
            f"cdist {p}",
            ops.Cdist(p),
            lambda a, b, p=p: torch.linalg.vector_norm(a[..., None, :] - b, p, -1),
            [normal(2, 3, 5), normal(4, 5)],
        )
    yield "cross", ops.Cross(), lambda a, b: torch.cross(a, b, 1), [*normal(2, 2, 3, 3)]
    for flags in itertools.product([False, True], repeat=2):
        x = normal(2, 5, 3)
        x[0, 1, :2] = x[0, 3, 1:] = 0
        for op, *total in (ops.cum_sum, torch.cumsum, 0), (ops.cum_prod, torch.cumprod, 1):
            yield (
                f"{op.__name__} {flags}",
                lambda x, op=op, flags=flags: op(x, 1, *flags),
                running(*total, *flags),
                [x],
            )
    yield "erfinv", ops.Erfinv(), torch.erfinv, [np.array([-0.9921875, -0.5, 0, 0.125, 0.875])]


def sampling_cases():
    modes = ["bilinear", "nearest"], ["zeros", "border", "reflection"], [False, True]
    for options in itertools.product(*modes):
        yield (
            f"grid_sampler_2d {options}",
            ops.GridSampler2D(*options),
            lambda x, grid, options=options: functional.grid_sample(x, grid, *options),
            [normal(2, 3, 4, 5), 2 * normal(2, 5, 6, 2)],
        )


def each(found):
    params = [pytest.param(*case, id=name) for name, *case in found]
    return pytest.mark.parametrize(("ours", "theirs", "args"), params)


SMOOTH, SAMPLING = [*cases()], [*sampling_cases()]


@each(SMOOTH + SAMPLING)
def test_values_and_both_modes(ours, theirs, args):
    expected, pull = torch.func.vjp(theirs, *map(torch.tensor, args))
    seed = np.random.default_rng(1).normal(size=expected.shape)
    gradients = [each.numpy() for each in pull(torch.tensor(seed))]
    value, pullback = opgen.vjp(ours, *args)
    assert_close(value, expected.numpy())
    for pair in zip(pullback(seed), gradients, strict=True):
        assert_close(*pair)
    tangents = [np.cos(x) for x in args]
    tangent = opgen.jvp(ours, tuple(args), tuple(tangents))[1]
    assert_close(np.vdot(tangent, seed), sum(map(np.vdot, gradients, tangents)))


@each(SMOOTH)
def test_second_derivatives(ours, theirs, args):
    def curvature(grad, f, x, *rest):
        return grad(lambda x: (grad(lambda x: (f(x, *rest) ** 2).sum())(x) ** 2).sum())(x)

    expected = curvature(torch.func.grad, theirs, *map(torch.tensor, args))
    assert_close(curvature(opgen.grad, ours, *args), expected.numpy(), 1e-8)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f2", 1e-2), (bfloat16, 5e-2), ("f4", 1e-5)])
@each(SMOOTH + SAMPLING[:6])
def test_narrow_floats(ours, theirs, args, dtype, tolerance):
    args = [x.astype(dtype) for x in args]
    value, pullback = opgen.vjp(ours, *args)
    assert {each.dtype for each in (value, *pullback(np.ones_like(value)))} == {np.dtype(dtype)}
    assert_close(value, theirs(*(torch.tensor(np.float64(x)) for x in args)).numpy(), tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f2", 1e-2), ("f4", 1e-5), ("f8", 1e-7)])
@pytest.mark.parametrize("name", ["lgamma", "digamma"])
def test_gamma_functions_and_their_slopes(name, dtype, tolerance):
    """torch's own derivative of digamma has only some eight digits."""
    x = np.array([-2.5, -0.25, 0.125, 1.5, 7, 40], dtype)
    expected, pull = torch.func.vjp(getattr(torch, name), torch.tensor(np.float64(x)))
    value, pullback = opgen.vjp(getattr(ops, name), x)
    assert value.dtype == dtype
    assert_close(value, expected.numpy(), tolerance)
    assert_close(
        pullback(np.ones_like(x))[0], pull(torch.ones_like(expected))[0].numpy(), tolerance
    )


@pytest.mark.parametrize("bins", [1, 7, 64])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4", "u8"])
def test_histogram(bins, dtype):
    x = np.random.default_rng(bins).uniform(0, 100, (30, 50)).astype(dtype)
    expected = torch.histc(torch.tensor(np.float64(x)).clamp(16, 80), bins, 16, 80)
    found = ops.HistogramFixedWidth(bins)(x, np.array([16, 80], dtype))
    np.testing.assert_array_equal(found, expected.int().numpy(), strict=True)


def test_a_histogram_drops_nan_and_keeps_infinities():
    x = np.array([np.nan, -np.inf, np.inf, 1e308, 1.5])
    assert ops.histogram_fixed_width(x, [0.0, 3.0], 3).tolist() == [1, 1, 2]
    assert ops.histogram_fixed_width(x[:0], [0.0, 3.0], 2).tolist() == [0, 0]


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, np.inf])
def test_distances_between_equal_and_empty_rows(p):
    x = np.array([[1.0, 2], [1, 5], [-3, 0.5]])
    expected, pull = torch.func.vjp(lambda a: torch.cdist(a, torch.tensor(x), p), torch.tensor(x))
    value, gradient = opgen.value_and_grad(lambda a: ops.cdist(a, x, p).sum())(x)
    assert_close(value, expected.sum().numpy())
    assert_close(gradient, pull(torch.ones_like(expected))[0].numpy())
    assert_close(ops.cdist(x[:, :0], x[:2, :0], p), np.zeros((3, 2)))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "u8"])
def test_integers_wrap(dtype):
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(2).integers(limits.min, limits.max, (2, 4, 3), dtype)
    for found, expected in [
        (ops.cum_sum(a, 0), np.cumsum(a, 0, dtype)),
        (ops.cum_prod(a, -1), np.cumprod(a, -1, dtype)),
        (ops.cross(a, b), np.cross(a, b)),
    ]:
        np.testing.assert_array_equal(found, expected, strict=True)


def test_what_a_loss_ignores_may_hold_anything():
    logits, weight = np.array([[np.nan, np.inf], [-np.inf, -2]]), np.array([1.0, 3])
    f = opgen.value_and_grad(lambda x: ops.nllloss(x, [-100, 1], weight, "none")[0].sum())
    assert (f(logits)[0], f(logits)[1].tolist()) == (6, [[0, 0], [0, -3]])
    g = opgen.value_and_grad(lambda x: ops.kl_div_loss(x, np.array([0.0, 1]), "sum"))
    assert (g(logits[1])[0], g(logits[1])[1].tolist()) == (2, [0, -1])
    assert np.isnan(ops.kl_div_loss([np.nan, 1], [1, np.nan], "none")).all()


def test_the_cross_entropy_of_huge_logits_and_its_gradients_in_the_weights():
    x, target = np.array([-1e4, -40, 0, 40, 1e4]), np.array([1, 0, 0.25, 1, 0])
    plain = functional.binary_cross_entropy_with_logits
    losses = plain(torch.tensor(x), torch.tensor(target), reduction="none").numpy()
    f = opgen.grad(
        lambda *args: ops.BCEWithLogitsLoss("sum")(args[0], target, *args[1:]), (0, 1, 2)
    )
    slopes, by_weight, by_positive = f(x, np.ones(5), np.ones(5))
    assert_close(slopes, torch.sigmoid(torch.tensor(x)).numpy() - target)
    assert_close(by_weight, losses)
    assert_close(by_positive, target * np.logaddexp(0, -x))


def test_a_mean_of_many_16_bit_losses_does_not_overflow():
    x = np.full(70_000, 3, "float16")
    assert ops.smooth_l1_loss(x, 0 * x, reduction="mean") == 2.5


@pytest.mark.parametrize("padding", ["border", "reflection"])
def test_the_slope_on_the_edge_of_an_image(padding):
    image, grid = np.arange(9.0).reshape(1, 1, 3, 3), np.array([[[[-1.0, -1], [1, 1], [1, 0.5]]]])
    found = opgen.grad(lambda g: ops.grid_sampler_2d(image, g, "bilinear", padding, True).sum())
    points = torch.tensor(grid, requires_grad=True)
    functional.grid_sample(torch.tensor(image), points, "bilinear", padding, True).sum().backward()
    np.testing.assert_allclose(found(grid), points.grad)


def test_points_far_outside_an_image():
    image, grid = np.arange(1.0, 5).reshape(1, 1, 2, 2), np.array([[[[1e300, 1], [-1e19, -1]]]])
    for mode in "bilinear", "nearest":
        assert ops.grid_sampler_2d(image, grid, mode).ravel().tolist() == [0, 0]
        assert ops.grid_sampler_2d(image, grid, mode, "border").ravel().tolist() == [4, 1]
    assert np.isnan(ops.grid_sampler_2d(image, np.nan * grid)).all()


def floats(*shape):
    return TensorSpec(shape, "float32")


X = floats("b", 3)
INFERRED = [
    (ops.NLLLoss("none"), [X, TensorSpec(("b",), "int32"), floats(3)], (floats("b"), floats())),
    (ops.KLDivLoss("batchmean"), [X, X], floats()),
    (ops.SmoothL1Loss(), [X, X], X),
    (ops.BCEWithLogitsLoss(), [X, X, None, floats(3)], floats()),
    (
        ops.GroupNorm(),
        [floats("b", 4, "h"), 2, floats(4)],
        (floats("b", 4, "h"), floats("b", 2), floats("b", 2)),
    ),
    (ops.Cdist(), [X, floats("n", 3)], floats("b", "n")),
    (ops.Cross(), [X, X], X),
    (ops.CumProd(), [X, 0], X),
    (
        ops.GridSampler2D(),
        [floats("b", 3, "h", "w"), floats("b", "n", 4, 2)],
        floats("b", 3, "n", 4),
    ),
    (ops.HistogramFixedWidth(4), [X, floats(2)], TensorSpec((4,), "int32")),
]


@pytest.mark.parametrize(("op", "args", "expected"), INFERRED, ids=[c[0].name for c in INFERRED])
def test_inference_with_unknown_sizes(op, args, expected):
    def total(x, *rest):
        results = op(x, *rest)
        return (results[0] if isinstance(results, tuple) else results).sum() * x.sum()

    assert opgen.infer(op, *args) == expected
    assert opgen.infer(opgen.grad(total), *args) == args[0]


@pytest.mark.parametrize(
    "call",
    [
        (ops.cdist, np.ones((1, 2)), np.ones((1, 2)), -1),
        (ops.cross, np.ones((2, 3)), np.ones((1, 3))),
        (ops.group_norm, np.ones((1, 4)), 0),
        (ops.nllloss, np.ones((1, 2)), [2**32], np.ones(2)),
        *((ops.histogram_fixed_width, [1.0], [0, high], 2) for high in (0, -1, np.inf, np.nan)),
    ],
    ids=lambda call: call[0].__name__,
)
def test_bad_arguments_name_the_op(call):
    op, *args = call
    with pytest.raises(ValueError, match=f"^{op.__name__}: "):
        op(*args)
