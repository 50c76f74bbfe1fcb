"""The random ops: their distributions, their seeds, and what transforms make of them."""

import numpy as np
import pytest
import scipy.stats
from ml_dtypes import bfloat16

import opgen
import opgen_ops as ops
from opgen import TensorSpec

CALLS = [
    (ops.StandardNormal, ((50,),)),
    (ops.UniformReal, ((50,),)),
    (ops.UniformInt, ((50,), np.int32(0), np.int32(1000))),
    (ops.RandomPoisson, ((50,), np.float32(100))),
]


@pytest.mark.parametrize(("kind", "args"), CALLS)
def test_seeds_fix_the_draw_and_zeros_do_not(kind, args):
    seeds = [(0, 0), (0, 0), (1, 0), (0, 1), (1, 1), (1, 2), (2, 1)]
    assert len({kind(*pair)(*args).tobytes() for pair in seeds}) == len(seeds)
    fresh, seeded = kind(), kind(seed=1)
    assert not np.array_equal(fresh(*args), fresh(*args))
    assert np.array_equal(seeded(*args), seeded(*args))
    with pytest.raises(ValueError, match="seed >= 0"):
        kind(seed=-1)(*args)


@pytest.mark.parametrize(("kind", "args"), CALLS)
def test_inference_draws_nothing_and_takes_unknown_sizes(kind, args):
    op = kind(seed=1)
    drawn, inferred = op(*args), opgen.infer(op, *args)
    assert (inferred, inferred.value) == (TensorSpec(drawn.shape, drawn.dtype), None)
    like = opgen.infer(lambda x: op(x.shape, *args[1:]), TensorSpec(("batch", 3), "float32"))
    assert like == TensorSpec(("batch", 3), drawn.dtype)


@pytest.mark.parametrize(("kind", "args"), CALLS)
def test_shapes(kind, args):
    for shape in (), (0, 2), [2, 3], np.array([2, 3]):
        assert kind()(shape, *args[1:]).shape == tuple(shape)
    with pytest.raises(ValueError, match=f"^{kind.op_info.name}: "):
        kind()((2, -1), *args[1:])


@pytest.mark.parametrize(
    ("op", "name"), [(ops.standard_normal, "norm"), (ops.uniform_real, "uniform")]
)
@pytest.mark.parametrize("dtype", ["float16", bfloat16, "float32", "float64"])
def test_continuous_distributions(op, name, dtype):
    x = op((5000,), seed=1, dtype=dtype)
    assert x.dtype == dtype
    assert scipy.stats.kstest(np.float64(x), name).pvalue > 0.01


@pytest.mark.parametrize("op", [ops.standard_normal, ops.uniform_real])
def test_continuous_draws_are_float32_by_default_and_never_integers(op):
    assert op((1,)).dtype == "float32"
    with pytest.raises(ValueError, match="dtype is"):
        op((1,), dtype="int32")


@pytest.mark.parametrize("dtype", ["float16", bfloat16])
def test_narrow_uniform_draws_stay_below_one(dtype):
    assert 0.99 < ops.uniform_real((100_000,), seed=1, dtype=dtype).max() < 1


def test_uniform_int_is_even_between_its_bounds():
    x = ops.uniform_int((7000,), np.int8(-3), np.int8(4), seed=1)
    values, counts = np.unique(x, return_counts=True)
    assert (x.dtype, values.tolist()) == ("int8", [*range(-3, 4)])
    assert scipy.stats.chisquare(counts).pvalue > 0.01
    assert ops.uniform_int((), np.uint64(2**64 - 2), np.uint64(2**64 - 1)) == 2**64 - 2
    with pytest.raises(ValueError, match="'minval' must be less than 'maxval'"):
        ops.uniform_int((0,), 3, 3)


def test_poisson_counts_have_the_rate_as_mean_and_variance():
    rate = np.array([[0, 0.5], [7, 1000]], "float16")
    x = ops.random_poisson((20_000,), rate, seed=1)
    assert (x.shape, x.dtype) == ((20_000, 2, 2), "int64")
    np.testing.assert_allclose([x.mean(0), x.var(0)], [rate, rate], rtol=0.04)


@pytest.mark.parametrize("rate", [-1.0, np.nan, np.inf])
def test_poisson_refuses_a_bad_rate(rate):
    with pytest.raises(ValueError, match=r"^random_poisson: 'rate' must be"):
        ops.random_poisson((2,), rate)


def test_poisson_counts_never_wrap_around():
    with pytest.raises(ValueError, match="does not fit in int32"):
        ops.random_poisson((2,), 1e12, dtype="int32")


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("in_axes", [(0, 0), (0, None), (None, 0)])
def test_mapped_bounds_get_independent_draws(seed, in_axes):
    low, high = np.array([0, 0, 90]), np.array([[100, 200], [100, 200], [100, 95]])
    args = [a[0] if axis is None else a for a, axis in zip((low, high), in_axes, strict=True)]
    x = opgen.vmap(lambda a, b: ops.uniform_int((10_000,), a, b, seed), in_axes)(*args)
    assert x.shape == (3, 10_000, 2)
    assert (x.min(1) == np.reshape(args[0], (-1, 1))).all()
    assert (x.max(1) == args[1] - 1).all()
    assert np.mean(x[0] == x[1]) < 0.05


def test_mapped_rates_get_independent_draws_that_a_seed_fixes():
    rate = np.array([[100.0, 100, 0], [1000, 10, 1]])
    draw = opgen.vmap(opgen.vmap(lambda r: ops.random_poisson((5000,), r, seed=1)))
    x = draw(rate)
    np.testing.assert_allclose(x.mean(-1), rate, rtol=0.05)
    assert abs(np.corrcoef(x[0, 0], x[0, 1])[0, 1]) < 0.05
    assert np.array_equal(x, draw(rate))
    assert opgen.infer(draw, TensorSpec(("a", 3), "float32")) == TensorSpec(("a", 3, 5000), "int64")


def test_items_share_a_draw_that_depends_on_nothing_mapped():
    x = opgen.vmap(lambda row: row + ops.standard_normal(row.shape))(np.zeros((2, 5)))
    assert np.array_equal(x[0], x[1])


def test_counts_are_constants_in_a_gradient():
    rate = np.array([3.0, 50.0])
    op = ops.RandomPoisson(seed=1, dtype="float64")
    assert np.array_equal(opgen.grad(lambda r: r @ op((), r))(rate), op((), rate))
