import functools
import itertools
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.special

import opgen_ops
from opgen import vmap

RNG = np.random.default_rng(0)


def rms_norm(x, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight


def looped(f, *args, in_axes, out_axis=0):
    size = next(a.shape[axis] for a, axis in zip(args, in_axes, strict=True) if axis is not None)
    pairs = list(zip(args, in_axes, strict=True))
    items = ([a if axis is None else a.take(i, axis) for a, axis in pairs] for i in range(size))
    return np.stack([f(*item) for item in items], out_axis)


@pytest.mark.parametrize("out_axis", [0, 1, -1])
@pytest.mark.parametrize("in_axes", [(0, None), (None, 0), (0, 0), (-1, 1), (1, -2), (None, -1)])
def test_every_axis_with_sizes_that_all_agree(in_axes, out_axis):
    x, w = (
        RNG.normal(size=(4,) * (rank + (a is not None)))
        for rank, a in zip((2, 1), in_axes, strict=True)
    )
    np.testing.assert_allclose(
        vmap(opgen_ops.rms_norm, in_axes, out_axis)(x, w),
        looped(rms_norm, x, w, in_axes=in_axes, out_axis=out_axis),
    )


@pytest.mark.parametrize("family", ["formula", "elementwise", "traced", "looped", "written"])
def test_each_family_of_rules_nested_on_unequal_ranks(mine, family):
    op, choices = getattr(mine, f"{family}_product"), [(0, None), (None, -1), (-1, 0)]
    for inner, outer in itertools.product(choices, repeat=2):
        ranks = (
            rank + (inner[i] is not None) + (outer[i] is not None) for i, rank in enumerate((1, 2))
        )
        args = [RNG.normal(size=(3,) * rank) for rank in ranks]
        nested = vmap(vmap(op, inner, -1), outer)
        by_item = functools.partial(looped, np.multiply, in_axes=inner, out_axis=-1)
        np.testing.assert_array_equal(
            nested(*args), looped(by_item, *args, in_axes=outer), strict=True
        )
        none = (
            a if axis is None else a.take([], axis) for a, axis in zip(args, outer, strict=True)
        )
        assert nested(*none).shape == (0, 3, 3, 3)


def test_nested_and_empty_batches():
    x, w = RNG.normal(size=(3, 3, 3)), RNG.normal(size=(3, 3))
    nested = vmap(vmap(opgen_ops.rms_norm, (None, 0)), (1, None))
    expected = [[rms_norm(x[:, i], w[j]) for j in range(3)] for i in range(3)]
    np.testing.assert_allclose(nested(x, w), expected)
    assert nested(x[:, :0], w).shape == (0, 3, 3, 3)
    assert nested(x, w[:0]).shape == (3, 0, 3, 3)


@pytest.mark.parametrize("in_axes", [(0, None), (None, 0), (2, 1)])
def test_along_requires_and_a_tensor_without_loop_dimensions(mine, in_axes):
    x, w = (
        RNG.normal(size=(3,) * (rank + (a is not None)))
        for rank, a in zip((2, 1), in_axes, strict=True)
    )
    y, total = vmap(mine.scale, in_axes)(x, w, axis=0)
    scaled = looped(lambda x, w: x * w[:, None] / np.linalg.norm(x, axis=0), x, w, in_axes=in_axes)
    np.testing.assert_allclose(y, scaled)
    np.testing.assert_allclose(total, looped(lambda x, w: w @ x, x, w, in_axes=in_axes))


def test_cython_written_and_traced_bodies_do_not_loop(mine):
    x = RNG.normal(size=(4, 6, 2))  # a loop would warn, and warnings are errors
    np.testing.assert_allclose(vmap(mine.windows, (2, None))(x, 6)[..., 0], x.sum(1).T)
    np.testing.assert_allclose(vmap(mine.centred)(x), scipy.special.j0(x) - x.mean(1)[:, None])
    np.testing.assert_array_equal(vmap(mine.written_rule, 1)(x), np.round(x).swapaxes(0, 1))
    np.testing.assert_array_equal(vmap(mine.halves)(x), np.split(x * x, 2, 1))


def test_trees_of_arguments_and_results():
    a, b = RNG.normal(size=(2, 3)), RNG.normal(size=4)

    def f(tree, scale, shift):
        return {"joined": opgen_ops.concat(tree["parts"]) * scale + shift, "same": [b, 1.0]}

    batched = vmap(f, ({"parts": [1, None]}, None), {"joined": 1, "same": (None, 0)})
    result = batched({"parts": [a, b]}, 2, shift=np.arange(3))
    expected = np.concatenate([a, np.repeat(b[:, None], 3, 1)]) * 2 + np.arange(3)
    np.testing.assert_array_equal(result["joined"], expected)
    assert result["same"][0] is b
    np.testing.assert_array_equal(result["same"][1], [1, 1, 1])
    assert result["same"][1].flags.writeable


@pytest.mark.parametrize("name", ["step", "numpy_step"])
def test_in_place(mine, name):
    op, x, change = getattr(mine, name), np.zeros((2, 3, 4)), RNG.normal(size=(3, 4))
    result = vmap(op, (1, 0), 1)(x, change)
    np.testing.assert_array_equal(x, [change, change])
    assert np.shares_memory(result, x)
    vmap(vmap(op, (0, None)), (0, None))(x, 1.0)
    np.testing.assert_array_equal(x, [change + 1, change + 1])
    with pytest.raises(ValueError, match="'x' is updated in place, so vmap must map it"):
        vmap(op, (None, 0))(x, change)
    np.testing.assert_array_equal(x, [change + 1, change + 1])


def test_an_unmapped_operand_is_not_copied():
    weight, x = np.ones((300, 400)), np.ones((200, 300))
    tracemalloc.start()
    vmap(lambda x, w: opgen_ops.gelu(x @ w), (0, None))(x, weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * 200 * 400 * 8


def test_the_stub_loops_and_warns_once(mine):
    x = RNG.normal(size=(3, 2, 2))
    with warnings.catch_warnings(record=True, action="always") as caught:
        results = [vmap(mine.opaque)(x) for _ in range(2)]
    assert [str(w.message).split(",")[0] for w in caught] == ["opaque: vmap loops over the batch"]
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(results[1], x.reshape(3, 4).cumsum(1))
    assert vmap(mine.opaque)(x[:0]).shape == (0, 4)
    np.testing.assert_array_equal(vmap(vmap(mine.opaque))(x), x.cumsum(2))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m, x: vmap(m.refuses_vmap)(x), TypeError, "refuses_vmap: vmap is not supported"),
        (lambda m, x: vmap(m.windows)(x, np.array([1, 2])), TypeError, "'window' is an attribute"),
        (lambda m, x: vmap(m.windows)(x, 2), ValueError, "cannot map over 'window'"),
        (lambda m, x: vmap(m.scale)(x, x.T), ValueError, "'x' has 2, 'weight' has 3"),
        (lambda m, x: vmap(m.bessel, 2)(x), ValueError, "no axis 2"),
        (lambda m, x: vmap(m.bessel, (0, 0))(x), ValueError, "in_axes must have the structure"),
        (lambda m, x: vmap(m.bessel, None)(x), ValueError, "at least one"),
        (lambda m, x: vmap(m.bessel, 0, None)(x), ValueError, "differs between the items"),
        (lambda m, x: vmap(m.bessel, 0, 2)(x), ValueError, "out_axes is 2"),
        (lambda m, x: vmap(lambda a: m.bessel(a, out=x[0]))(x), TypeError, "out="),
        (lambda m, x: vmap(m.bessel)(np.ma.array(x)), TypeError, "masked"),
        (lambda m, x: vmap(lambda a: a[a > 0])(x), TypeError, "depend"),
    ],
)
def test_errors(mine, call, error, words):
    with pytest.raises(error, match=words):
        call(mine, np.ones((2, 3)))


def test_a_body_may_index_an_unmapped_table(mine):
    table, index = RNG.normal(size=(3, 3)), RNG.integers(3, size=(3, 3))
    found = vmap(mine.picked, (None, 0))(table, index)
    np.testing.assert_array_equal(found, (np.sin(table) + table)[index], strict=True)
    assert type(found) is np.ndarray


def test_an_array_of_times_is_refused_for_its_dtype():
    with pytest.raises(ValueError, match=r"must be an array of numbers, and its dtype datetime64"):
        vmap(lambda x: x)(np.zeros(2, "M8[s]"))
