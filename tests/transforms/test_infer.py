import importlib
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opgen
import opgen_ops
from opgen import TensorSpec, infer
from opgen._core.dims import Dim


def f32(*shape):
    return TensorSpec(shape, "float32")


UNRANKED = TensorSpec(None, "float32")


@pytest.mark.parametrize(
    ("f", "args", "shape"),
    [
        (opgen_ops.rms_norm, [f32("batch", 8), np.ones(8, "float32")], ("batch", 8)),
        (opgen_ops.rms_norm, [f32("batch", None), f32(8)], ("batch", 8)),
        (opgen_ops.rms_norm, [f32("a", 1, "n"), f32(5, "n")], ("a", 5, "n")),
        (opgen_ops.rms_norm, [f32("a", 8), f32("b", 8)], (None, 8)),
        (opgen_ops.RmsNorm(eps=1), [UNRANKED, f32(8)], None),
        (opgen_ops.Softmax(0), [f32("a", 2, "b")], ("a", 2, "b")),
        (opgen_ops.Softmax(1), [UNRANKED], None),
        (opgen_ops.concat, [[f32(2, "n"), f32(3, None)]], (5, "n")),
        (opgen_ops.concat, [[f32("a", 2), f32(3, 2)]], (None, 2)),
        (opgen_ops.concat, [[UNRANKED, f32(3, 2)]], None),
        (lambda x: x.reshape(x.shape[0], -1), [f32("batch", 3, 4)], ("batch", 12)),
        (lambda x: x.reshape(-1, 4).reshape(-1, 3, 4), [f32("batch", 3, 4)], ("batch", 3, 4)),
        (lambda x: x.sum(0) / x.shape[0] * x.shape[0] ** 0.5, [f32("batch", 3)], (3,)),
        (lambda x: x[:, None, 1:] @ x.T[1:], [f32("a", 3)], ("a", 1, "a")),
        (lambda x: x[1:], [f32("a", 3)], (None, 3)),
        (lambda x: x[x > 0], [f32(2, 3)], (None,)),
        (lambda x: np.tanh(x + 1).mean(), [UNRANKED], ()),
        (lambda x: x.T.sum(0)[0] @ x, [UNRANKED], None),
        (lambda x: x.reshape(2, -1), [UNRANKED], (2, None)),
        (lambda x: np.einsum("ij->j", np.sort(np.split(x, 2)[1])), [UNRANKED], None),
        (opgen.vmap(opgen_ops.rms_norm, (1, None), 1), [UNRANKED, f32(8)], None),
        (opgen.vmap(np.sum), [UNRANKED], (None,)),
        (opgen.grad(lambda x: opgen_ops.gelu(x).sum()), [UNRANKED], None),
        (opgen.grad(lambda w, x: (w * x).sum()), [np.ones(2, "float32"), UNRANKED], (2,)),
        (lambda x: opgen.jvp(opgen_ops.gelu, (x,), (x,))[1], [UNRANKED], None),
        (lambda x: opgen.jvp(opgen_ops.rms_norm, (x, x), (x, x))[1], [f32("a", "n")], ("a", "n")),
        (opgen.vmap(lambda x: x @ x.T, 1, 2), [f32("a", "b", 3)], ("a", "a", "b")),
        (opgen.vmap(lambda x: x[x.argmax()]), [f32("b", 3)], ("b",)),
        (opgen.grad(lambda x: opgen_ops.softmax(x)[:, 1:].std()), [f32("a", 3)], ("a", 3)),
    ],
)
def test_shapes(f, args, shape):
    spec = infer(f, *args)
    assert (spec.shape, spec.dtype, spec.value) == (shape, np.float32, None)


def test_a_size_that_would_change_the_dtype_does():
    assert infer(lambda x: x / np.sqrt(x.shape[0]), f32("n")) == TensorSpec(("n",), "float64")


def test_results_nest_and_keep_plain_values(mine):
    def f(tree, *, flag):
        return {"both": mine.scale(tree["x"], tree["w"][0], 0), "rest": [flag, tree["x"].shape]}

    assert infer(f, {"x": f32(3, "b"), "w": [f32(3)]}, flag="on") == {
        "both": (f32(3, "b"), f32("b")),
        "rest": ["on", (3, "b")],
    }


def test_dimension_expressions_and_conditions(mine):
    assert infer(mine.windows, TensorSpec(("b", 10), float), 3).shape == ("b", 8)
    assert infer(mine.windows, TensorSpec(("n",), float), 3).shape == (None,)
    assert infer(mine.windows, TensorSpec(("n",), float), 1).shape == ("n",)
    assert infer(mine.declared, f32("b", 3)) == f32("b", 6)
    assert infer(mine.halves, f32(4, "n")) == (f32(2, "n"), f32(2, "n"))


@pytest.mark.parametrize(
    ("name", "args", "error"),
    [
        ("windows", [np.ones(2), 3], ValueError),
        ("scale", [np.ones((2, 3)), np.ones(2)], ValueError),
        ("scale", [np.ones(3, complex), np.ones(3)], TypeError),
    ],
)
def test_errors_are_those_of_a_call(mine, name, args, error):
    with pytest.raises(error) as called:
        getattr(mine, name)(*args)
    specs = [TensorSpec(a.shape, a.dtype) if isinstance(a, np.ndarray) else a for a in args]
    with pytest.raises(error) as inferred:
        infer(getattr(mine, name), *specs)
    assert str(inferred.value) == str(called.value)


def test_a_condition_is_checked_as_far_as_it_is_known():
    with pytest.raises(ValueError, match=r"concat: .*axis"):
        infer(opgen_ops.concat, [f32("a", 2)], 2)
    with pytest.raises(ValueError, match="requires n > 0"):
        infer(lambda x: x.argmax(1), f32("a", 0))


def test_values_fold_only_when_read(mine):
    calls = importlib.import_module(f"{mine.__name__}._helpers.rules").calls
    calls.clear()
    spec = infer(lambda x: mine.counted(mine.counted(np.ones(2)) * x), np.array([1.0, 2]))
    assert (spec.shape, calls) == ((2,), [])
    np.testing.assert_array_equal(spec.value, [3, 5])
    assert len(calls) == 2


def test_a_long_chain_folds():
    def chain(x):
        for _ in range(3000):
            x = x + 1
        return x

    assert infer(chain, np.zeros(())).value == 3000


def test_sizes_that_depend_on_data(mine):
    assert infer(mine.positives, f32(5)).shape == (None,)
    known = infer(mine.positives, np.array([1.0, -1, 2]))
    assert known.shape == (2,)
    np.testing.assert_array_equal(known.value, [1, 2])


def test_a_shape_folds_without_the_values(mine):
    np.testing.assert_array_equal(infer(mine.shape_of, f32(4, 5)).value, [4, 5])
    assert infer(lambda x, y: x.reshape(mine.shape_of(y)), f32(20), f32(4, 5)) == f32(4, 5)


def test_nothing_is_written(mine):
    x, captured = np.ones(3), np.ones(3)
    for op in mine.step, mine.numpy_step:
        np.testing.assert_array_equal(infer(op, x, 2.0).value, [3, 3, 3])
        infer(lambda op=op: op(captured, 2.0))
    np.testing.assert_array_equal([x, captured], np.ones((2, 3)))


def test_values_are_not_claimed_after_a_skipped_write(mine):
    def f(x):
        mine.step(x, 2.0)
        return x, x + 1

    assert [spec.value for spec in infer(f, np.ones(3))] == [None, None]


def test_what_cannot_be_inferred_names_the_key(mine):
    with pytest.raises(TypeError, match=r"opaque: cannot infer.*`shape`"):
        infer(mine.opaque, f32(3))
    assert infer(mine.opaque, np.ones((2, 2))).shape == (4,)


def test_nothing_is_allocated():
    tracemalloc.start()
    spec = infer(lambda x: opgen_ops.gelu(np.ones_like(x) * x).T @ x, f32(10**9, 1024))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert spec == f32(1024, 1024)
    assert peak < 2**20


def test_tensor_spec():
    spec = TensorSpec(["batch", np.int64(8), None], np.float32)
    assert repr(spec) == "TensorSpec(('batch', 8, None), float32)"
    assert pickle.loads(pickle.dumps(spec)) == spec
    assert len({spec, f32("batch", 8, None), f32("other", 8, None)}) == 2
    with pytest.raises(ValueError, match="write None"):
        TensorSpec((-1,), "float32")
    with pytest.raises(TypeError, match="a shape is a tuple"):
        TensorSpec("batch", "float32")
    with pytest.raises(TypeError, match=r"only opgen\.infer"):
        opgen_ops.gelu(spec)


@pytest.mark.parametrize("shape", [(3,), ("n",), None])
@pytest.mark.parametrize("name", ["half_a_grad", "half_a_formula"])
def test_a_missing_gradient_is_noticed_whatever_is_known(mine, name, shape):
    def backward(f):
        return lambda x: opgen.vjp(f, x)[1](x)[0]

    def forward(f):
        return lambda x: opgen.jvp(f, (x,), (x,))[1]

    op, spec = getattr(mine, name), TensorSpec(shape, "float32")
    for mode in backward, forward:
        assert infer(mode(lambda a: op(a, 2.0)), spec) == spec
        with pytest.raises(TypeError, match=f"{name}: cannot .* in 'b'"):
            infer(mode(lambda b: op(b, b)), spec)


def test_a_guess_in_another_thread_does_not_excuse_a_condition():
    before, size = Dim.guesses, Dim.named()
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(lambda: size == 1).result()
    assert Dim.guesses == before
