import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen
from opgen_ops import Assert, DumpGradient, InsertGradientOf, StopGradient, TensorDump

X = np.arange(1.0, 7).reshape(2, 3)


def summed(f):
    return lambda x: f(x).sum()


RUNS = {
    "grad": lambda f: opgen.grad(summed(f))(X),
    "vmap of grad": lambda f: opgen.vmap(opgen.grad(summed(f)))(X),
    "grad of vmap": lambda f: opgen.grad(summed(opgen.vmap(f)))(X),
    "two maps": lambda f: opgen.vmap(opgen.grad(summed(opgen.vmap(f))))(X),
}


@pytest.mark.parametrize("run", [*RUNS.values(), lambda f: f(X), lambda f: opgen.jvp(f, [X], [X])])
def test_a_dump_holds_the_whole_value(tmp_path, run):
    def f(x):
        assert TensorDump()(str(tmp_path / "new folder" / "x"), 2 * x) is None
        return x

    run(f)
    assert_array_equal(np.load(tmp_path / "new folder" / "x.npy"), 2 * X, strict=True)


def test_bfloat16_is_dumped_as_numbers(tmp_path):
    TensorDump()(tmp_path / "x.npy", X.astype(ml_dtypes.bfloat16))
    assert_array_equal(np.load(tmp_path / "x.npy"), X.astype("float32"), strict=True)


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_one_instance_keeps_two_paths_apart(tmp_path, run):
    dump = DumpGradient()
    found = run(lambda x: dump(tmp_path / "outer", dump(tmp_path / "inner", x) ** 2) * 5)
    assert_array_equal(found, 10 * X)
    assert_array_equal(np.load(tmp_path / "inner.npy"), 10 * X)
    assert_array_equal(np.load(tmp_path / "outer.npy"), np.full((2, 3), 5))


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_a_hook_gets_arrays_and_changes_only_its_own_path(run):
    seen = []

    def clip(g):
        seen.append(g.ravel().tolist())
        return np.minimum(g, 7, out=g)

    found = run(lambda x: (InsertGradientOf(clip)(x) + x) * 10 + InsertGradientOf(print)(x))
    assert_array_equal(found, np.full((2, 3), 18))
    assert np.concatenate(seen).tolist() == [10] * 6


def test_under_vmap_a_hook_sees_one_item():
    unit = InsertGradientOf(lambda g: g / np.linalg.norm(g))
    expected = X / np.linalg.norm(X, axis=1, keepdims=True)
    for name in "vmap of grad", "grad of vmap":
        np.testing.assert_allclose(RUNS[name](lambda x: unit(x) ** 2), expected)


def test_a_hook_adds_nothing_for_items_that_skip_its_branch():
    shifted = InsertGradientOf(lambda g: g + 10)

    def f(w):
        return opgen.vmap(lambda x: opgen.cond(x > 4, lambda: shifted(w * x), lambda: x))(X[1])

    assert opgen.grad(summed(f))(1.0) == 11 * (5 + 6)


def test_nothing_happens_under_infer_nor_to_a_tangent(tmp_path):
    def backward_only(x):
        return DumpGradient()(tmp_path / "g", InsertGradientOf(lambda g: 1 / 0)(x))

    def f(x):
        TensorDump()(tmp_path / "x", x)
        Assert()(x < 0, [x])
        return backward_only(x).sum()

    for x in X, opgen.TensorSpec(("batch", 3), "float64"):
        for transformed in opgen.grad(f), opgen.vmap(opgen.grad(f)):
            found = opgen.infer(transformed, x)
            assert (found.shape, found.value) == (x.shape, None)
    for g in backward_only, opgen.vmap(backward_only):
        assert_array_equal(opgen.jvp(g, (X,), (2 * X,))[1], 2 * X)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_an_assertion_holds_or_raises_under_transforms(run):
    def below(limit):
        return lambda x: Assert(-1)(x < limit, (x,)) or x

    assert_array_equal(run(below(7)), np.ones((2, 3)))
    with pytest.raises(AssertionError, match=r"Assert failed, with float64.*6\.0\]"):
        run(below(6))


def test_stop_gradient():
    for run in RUNS.values():
        assert_array_equal(run(lambda x: x * StopGradient()(x)), X)


@pytest.mark.parametrize("path", [None, 3, "", "folder/"])
def test_a_path_must_name_a_file(path):
    with pytest.raises(TypeError, match="names a file"):
        TensorDump()(path, X)
