"""LayerNorm, CTCLossV2 and the activations, against plain definitions."""

import itertools

import numpy as np
import pytest
import scipy.special
from ml_dtypes import bfloat16

import opgen
import opgen_ops as ops
from opgen import TensorSpec
from support import ROOT


def assert_close(actual, expected, tolerance=1e-9):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.float64(actual), expected, rtol=tolerance, atol=tolerance)


def slopes(f, x, step=1e-6):
    """The gradient by central differences."""
    steps = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(f(x + h) - f(x - h)) / (2 * step) for h in steps], x.shape)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_the_softmaxes_agree_with_scipy(axis):
    x = np.random.default_rng(0).normal(0, 300, (3, 4, 5))
    assert_close(ops.softmax(x, axis), scipy.special.softmax(x, axis))
    assert_close(ops.log_softmax(x, axis), scipy.special.log_softmax(x, axis))


def check_on_an_empty_axis(f, x):
    def slope(x):
        return opgen.grad(lambda x: (f(x) ** 2).sum())(x)

    curvature = opgen.grad(lambda x: slope(x).sum())(x), opgen.jvp(slope, (x,), (x,))[1]
    mapped = opgen.vmap(f)(np.stack([x, x]))[1], opgen.vmap(slope)(x[None])[0]
    for found in f(x), slope(x), *opgen.jvp(f, (x,), (x,)), *curvature, *mapped:
        np.testing.assert_array_equal(found, x, strict=True)
    assert opgen.infer(f, x) == opgen.infer(slope, x) == TensorSpec(x.shape, x.dtype)


@pytest.mark.parametrize("kind", [ops.Softmax, ops.LogSoftmax])
@pytest.mark.parametrize(("shape", "axis"), [((0,), 0), ((2, 0), -1), ((0, 3), 0), ((2, 0, 0), 1)])
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_the_softmaxes_of_an_empty_axis_are_empty(kind, shape, axis, dtype):
    check_on_an_empty_axis(kind(axis), np.zeros(shape, dtype))


def test_so_they_are_without_a_compiler(builder):
    built = builder((ROOT / "op_specs/nn/activations.yaml").read_text(), native=False)
    for f in built.softmax, built.log_softmax:
        check_on_an_empty_axis(f, np.zeros((2, 0), "float32"))


def plain_layer_norm(x, gamma, beta, axis, epsilon):
    axes = tuple(range(axis % x.ndim, x.ndim))
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon) * gamma + beta, mean, variance


@pytest.mark.parametrize(("norm", "params"), [*itertools.product([0, 1, 2, -1], [0, 1, -1])])
def test_layer_norm_and_its_gradients_for_any_two_axes(norm, params):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2, 3, 4))
    args = [x, *rng.normal(size=(2, *x.shape[params:]))]
    results, pullback = opgen.vjp(ops.LayerNorm(norm, params, 0.01), *args)
    for actual, expected in zip(results, plain_layer_norm(*args, norm, 0.01), strict=True):
        assert_close(actual, expected)
    seeds = tuple(rng.normal(size=result.shape) for result in results)
    for index, gradient in enumerate(pullback(seeds)):

        def total(value, index=index):
            outputs = plain_layer_norm(*args[:index], value, *args[index + 1 :], norm, 0.01)
            return sum(map(np.vdot, seeds, outputs))

        assert_close(gradient, slopes(total, args[index]), 1e-6)


@pytest.mark.parametrize(
    ("dtype", "offset", "tolerance"),
    [("float16", 1000, 2e-3), (bfloat16, 100, 1e-2), ("float32", 10_000, 2e-3)],
)
def test_layer_norm_keeps_its_digits_far_from_zero(dtype, offset, tolerance):
    x = np.random.default_rng(2).normal(offset, 1, (3, 1000)).astype(dtype)
    results = ops.layer_norm(x, np.ones(1000, dtype), np.zeros(1000, dtype))
    assert [result.dtype for result in results] == [x.dtype, "float32", "float32"]
    for actual, expected in zip(results, plain_layer_norm(np.float64(x), 1, 0, 1, 0), strict=True):
        assert_close(actual, expected, tolerance)


def test_layer_norm_infers_with_unknown_sizes():
    x, gamma = TensorSpec(("batch", None, "width"), "float16"), TensorSpec(("width",), "float16")
    statistic = TensorSpec(("batch", 1, 1), "float32")
    assert opgen.infer(ops.LayerNorm(1, 2), x, gamma, gamma) == (x, statistic, statistic)


@pytest.mark.parametrize("batch", [2, "batch"])
@pytest.mark.parametrize(
    ("size", "axes"), [(4, (1, 1)), (1, (1, 1)), (3, (2, 1)), (3, (-3, 1)), (3, (1, 2))]
)
def test_layer_norm_refuses_what_does_not_fit(batch, size, axes):
    gamma = np.ones(size)
    with pytest.raises(ValueError, match=r"^layer_norm: "):
        opgen.infer(ops.LayerNorm(*axes), TensorSpec((batch, 3), "float64"), gamma, gamma)


@pytest.fixture(scope="module", params=["cython", "numpy"])
def ctc_loss(request, builder):
    if request.param == "cython":
        return ops.ctc_loss_v2
    folder = ROOT / "op_specs" / "nn"
    return builder((folder / "ctc.yaml").read_text(), native=False).ctc_loss_v2


def loss_by_enumeration(log_probs, target, blank):
    frames, classes = log_probs.shape
    scores = [
        log_probs[range(frames), path].sum()
        for path in map(list, itertools.product(range(classes), repeat=frames))
        if [label for label, _ in itertools.groupby(path) if label != blank] == target
    ]
    return -np.logaddexp.reduce(scores)


@pytest.mark.parametrize("blank", [0, 1, 2])
def test_ctc_loss_sums_over_all_paths(ctc_loss, blank):
    labels = [label for label in range(3) if label != blank]
    targets = [list(t) for size in range(4) for t in itertools.product(labels, repeat=size)]
    cases = list(itertools.product(targets, range(6)))
    log_probs = np.random.default_rng(blank).normal(size=(5, len(cases), 3))
    expected = []
    for index, (target, frames) in enumerate(cases):
        expected.append(loss_by_enumeration(log_probs[:frames, index], target, blank))
        log_probs[frames:, index] = np.nan
    padded = [target + [-(2**40)] * (3 - len(target)) for target, _ in cases]
    args = log_probs, padded, [frames for _, frames in cases], [len(t) for t, _ in cases], blank
    assert_close(ctc_loss(*args)[0], expected)
    assert_close(ctc_loss(*args, zero_infinity=True)[0], np.nan_to_num(expected, posinf=0))

    # A possible target spends each frame in one class, and nothing else has a gradient.
    gradient = opgen.grad(lambda x: ctc_loss(x, *args[1:])[0].sum())(log_probs)
    assert_close(gradient.sum(-1), -1.0 * (np.isfinite(expected) & ~np.isnan(log_probs[..., 0])))


CTC_ARGS = np.array([[1, 1, 3], [2, 3, 1], [2, 2, 1]]), np.array([6, 4, 2]), np.array([3, 2, 0])


def ctc_inputs():
    return np.random.default_rng(3).normal(size=(2, 6, 3, 4))


def test_ctc_log_alpha_holds_the_probability_of_each_prefix(ctc_loss):
    log_probs = ctc_inputs()[0]
    log_alpha = ctc_loss(log_probs, *CTC_ARGS)[1]
    for frame, size in itertools.product(range(4), (1, 2)):
        expected = -loss_by_enumeration(log_probs[: frame + 1, 1], [2, 3][:size], 0)
        assert_close(np.logaddexp(*log_alpha[1, frame, 2 * size - 1 : 2 * size + 1]), expected)
    assert np.isneginf(log_alpha[1, 4:]).all() and np.isneginf(log_alpha[1, :, 5:]).all()


@pytest.mark.slow
def test_ctc_derivatives_of_both_returns_match_finite_differences(ctc_loss):
    log_probs, direction = ctc_inputs()
    weights = np.random.default_rng(4).normal(size=(3, 6, 7))

    def total(x):
        loss, log_alpha = ctc_loss(x, *CTC_ARGS)
        return loss @ [1.0, -2, 3] + np.sum(np.where(np.isinf(log_alpha), 0, log_alpha) * weights)

    gradient = opgen.grad(total)(log_probs)
    assert_close(gradient, slopes(total, log_probs), 1e-6)
    assert_close(opgen.jvp(total, (log_probs,), (direction,))[1], np.vdot(gradient, direction))

    def along(x):
        return np.sum(opgen.grad(total)(x) * direction)

    assert_close(opgen.grad(along)(log_probs), slopes(along, log_probs), 1e-6)


def test_ctc_with_classes_that_cannot_occur(ctc_loss):
    log_probs = np.array([[[-np.inf, 0.0]], [[0.0, -np.inf]]])
    loss, gradient = opgen.value_and_grad(lambda x: ctc_loss(x, [[1]], [2], [1])[0][0])(log_probs)
    assert (loss, gradient.tolist()) == (0, [[[0, -1]], [[-1, 0]]])


def test_ctc_keeps_a_nan(ctc_loss):
    log_probs = ctc_inputs()[0]
    log_probs[0, 1, 2] = np.nan
    loss, _ = ctc_loss(log_probs, *CTC_ARGS, zero_infinity=True)
    assert np.isnan(loss).tolist() == [False, True, False]


@pytest.mark.parametrize("mapped", [*itertools.product([0, None], repeat=4)][:-1])
def test_ctc_gradients_map_like_a_loop(mapped):
    others = [[2, 1, 3], [3, 3, 3], [1, 2, 1]], [5, 6, 3], [1, 2, 3]
    batches = [ctc_inputs(), *map(np.stack, zip(CTC_ARGS, others, strict=True))]
    f = opgen.grad(lambda *args: ops.ctc_loss_v2(*args, zero_infinity=True)[0].sum())
    pairs = list(zip(batches, mapped, strict=True))
    expected = [f(*(batch[0 if axis is None else i] for batch, axis in pairs)) for i in range(2)]
    args = [batch[0] if axis is None else batch for batch, axis in pairs]
    assert_close(opgen.vmap(f, mapped)(*args), expected)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float16", 2e-3), (bfloat16, 1e-2), ("float32", 2e-4)]
)
def test_ctc_on_long_sequences_in_narrow_floats(dtype, tolerance):
    rng = np.random.default_rng(5)
    log_probs = scipy.special.log_softmax(rng.normal(size=(500, 2, 20)), -1).astype(dtype)
    args = rng.integers(1, 20, (2, 60), "int32"), np.int32([500, 400]), np.int32([60, 30])
    f = opgen.value_and_grad(lambda x: ops.ctc_loss_v2(x, *args)[0].sum())
    for actual, expected in zip(f(log_probs), f(np.float64(log_probs)), strict=True):
        assert actual.dtype == dtype
        assert_close(actual, expected, tolerance)


@pytest.mark.parametrize(("t", "n", "s"), [(0, 2, 1), (3, 0, 1), (3, 2, 0), (0, 0, 0), (1, 1, 0)])
def test_ctc_on_empty_arrays(ctc_loss, t, n, s):
    args = np.ones((n, s), int), np.full(n, t), np.zeros(n, int)
    log_probs = np.full((t, n, 2), -1.0)
    loss, log_alpha = ctc_loss(log_probs, *args)
    assert (loss.tolist(), log_alpha.shape) == ([t] * n, (n, t, 2 * s + 1))
    gradient = opgen.grad(lambda x: ctc_loss(x, *args)[0].sum())(log_probs)
    assert_close(gradient, log_probs * [1, 0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("targets", [[1, label]]) for label in (-1, 0, 3, 2**32 + 1)),
        *(("input_lengths", [size]) for size in (-1, 5, 2**32 + 1)),
        *(("target_lengths", [size]) for size in (-1, 3, 2**63 - 1)),
        ("input_lengths", [4, 4]),
        ("blank", -1),
        ("blank", 3),
        ("reduction", "mean"),
    ],
)
def test_ctc_refuses_values_out_of_range(ctc_loss, name, value):
    given = {"targets": [[1, 2]], "input_lengths": [4], "target_lengths": [2], name: value}
    with pytest.raises(ValueError, match=f"^ctc_loss_v2: (requires .*|')?{name}"):
        ctc_loss(np.zeros((4, 1, 3)), **given)


def test_ctc_and_its_gradient_infer_with_unknown_sizes():
    log_probs, lengths = TensorSpec(("t", "n", 5), "float32"), TensorSpec(("n",), "int32")
    args = log_probs, TensorSpec(("n", 3), "int32"), lengths, lengths
    expected = TensorSpec(("n",), "float32"), TensorSpec(("n", "t", 7), "float32")
    assert opgen.infer(ops.CTCLossV2(), *args) == expected
    assert opgen.infer(opgen.grad(lambda *a: ops.ctc_loss_v2(*a)[0].sum()), *args) == log_probs
