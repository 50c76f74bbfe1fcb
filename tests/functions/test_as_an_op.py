"""What comes with being an op: builds, transforms, bridges, specs, pickles and notebooks."""

import importlib
import inspect
import os
import pickle
import subprocess
import sys
import textwrap

import jax
import numpy as np
import pytest
import torch
import yaml

import opgen.testing
from formulas.kit import assert_close
from functions.plain import assert_as_plain, defined
from opgen_build import op

pytestmark = pytest.mark.slow
X, W = np.arange(12.0).reshape(2, 6) ** 2, np.array([1.0, -2, 0.5])


@op("(n),(k)->(n-k+1)")
def smooth(x, w, scale=1.0):
    """Slides `w` along `x`."""
    y = np.zeros(len(x) - len(w) + 1, x.dtype)
    for i in range(len(y)):
        y[i] = scale * (x[i : i + len(w)] @ w)
    return y


@op
def relax(steps, a, b):
    for _ in range(steps):
        b[1:-1] = np.sin(a[:-2] + a[2:])
        a[1:-1] += 0.5 * b[1:-1]
    return a.sum()


def by_numpy(x, w, xp=np):
    return xp.stack([x[..., i : i + 3] @ w for i in range(4)], -1)


def kernels():
    folder = os.path.join(os.environ["XDG_CACHE_HOME"], "opgen", "kernels")
    return len(os.listdir(folder))


def python(path, *args):
    done = subprocess.run([sys.executable, path, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_signature_loops_and_new_sizes_need_no_build():
    assert_close(smooth(X, W), by_numpy(X, W))
    before = kernels()
    assert_close(smooth(X[0], w=[1.0, 1], scale=3.0), 3 * (X[0, 1:] + X[0, :-1]))
    out = np.empty((2, 4))
    assert smooth(X, W, 2.0, out=out) is out
    assert_close(out, 2 * by_numpy(X, W))
    assert kernels() == before
    assert (smooth.__name__, smooth.__doc__) == ("smooth", "Slides `w` along `x`.")
    assert str(inspect.signature(smooth)) == "(x, w, scale=1.0)"
    assert_as_plain(smooth, X[0].astype("int32"), W)


def test_transforms():
    expected = jax.jacobian(lambda w: by_numpy(X, w, jax.numpy))(W)
    for jacobian in opgen.jacfwd, opgen.jacrev:
        assert_close(jacobian(lambda w: smooth(X, w))(W), expected)
    assert_close(opgen.vmap(smooth, (1, None))(X.T, W), by_numpy(X, W))
    found = opgen.infer(smooth, opgen.TensorSpec(("b", 9), "float32"), W)
    assert found == opgen.TensorSpec(("b", 7), "float32")
    assert_close(opgen.grad(lambda s: smooth(X, W, s).sum())(2.0), by_numpy(X, W).sum())


def test_gradients_with_two_precisions():
    function = op(lambda s, x: (np.tanh(s * s) * x).sum())
    s, x = np.float32([0.5, -1]), np.array([2.0, 3])
    found = opgen.grad(function, (0, 1))(s, x)
    assert [each.dtype for each in found] == ["float32", "float64"]
    assert_close(found, [2 * s * x / np.cosh(s * s) ** 2, np.tanh(s * s)], 1e-6)
    assert_close(opgen.jvp(function, (s, x), (s, x))[1], found[0] @ s + found[1] @ x, 1e-6)


def copying(function):
    def loss(a):
        a, b = a * 1, a * 2
        return function(3, a, b) * (a * b).sum()

    return loss


def test_writes_under_transforms_and_in_torch():
    a = np.linspace(0, 1, 5)
    tensor = torch.tensor(a, requires_grad=True)
    [expected] = torch.autograd.grad(copying(opgen.to_torch(relax))(tensor), tensor)
    steps = 1e-6 * np.eye(5)
    plain = copying(relax.__wrapped__)
    assert_close(expected, [(plain(a + h) - plain(a - h)) / 2e-6 for h in steps], 1e-7)
    assert_close(opgen.grad(copying(relax))(a), expected, 1e-12)
    rows, others = np.stack([a, -a]), np.zeros((2, 5))
    totals = opgen.vmap(relax, (None, 0, 0))(3, rows, others)
    assert_close(totals[0], relax.__wrapped__(3, a, np.zeros(5)))
    assert_close(rows[0], a)
    with pytest.raises(ValueError, match="'a' is written to, and shares memory with 'b'"):
        relax(1, a[1:], a[:-1])


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_bridges():
    x, w = torch.tensor(X, requires_grad=True), torch.tensor(W, requires_grad=True)
    function = pickle.loads(pickle.dumps(opgen.to_torch(smooth)))
    assert torch.autograd.gradcheck(function, (x, w))
    compiled = torch.compile(
        lambda x, w: function(x, w, 2.0) + 1, backend="aot_eager", fullgraph=True
    )
    assert_close(compiled(x, w).detach(), 2 * by_numpy(X, W) + 1)
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda w: opgen.to_jax(smooth)(X, w).sum()))
        assert "callback" not in gradient.lower(W).as_text()
        assert_close(gradient(W), [X[:, i : i + 4].sum() for i in range(3)])


def test_verify():
    assert opgen.testing.verify(op("(n)->()")(lambda x, c=2.0: np.sin(c * x).sum())) == []
    with pytest.raises(TypeError, match="call it once before verify"):
        opgen.testing.verify(op(lambda x: x))


def test_its_spec_builds(builder):
    varied = op(defined("""
        TABLE = np.arange(20, dtype="uint8")[::-1]
        def f(x, axis, taps, dtype, absent=None, factor=2):
            'Holds: "quotes", and a # sign.'
            return (x * taps[1] + TABLE[3]).sum(axis).astype(dtype) * factor
    """))  # fmt: skip
    args = X, 0, (1.0, 2.0), np.float32
    ops = builder(smooth.spec(X, W) + relax.spec(2, W, W) + varied.spec(*args))
    assert_close(ops.smooth(X, W), by_numpy(X, W))
    a, b, expected = W.copy(), W.copy(), W.copy()
    assert_close(ops.relax(2, a, b)[0], relax.__wrapped__(2, expected, W.copy()))
    assert_close(a, expected)
    np.testing.assert_array_equal(ops.f(*args), varied.__wrapped__(*args), strict=True)
    with pytest.raises(ValueError, match="requires axis == 0"):
        ops.f(X, 1, *args[2:])


def test_arrays_that_a_loop_indexes_alike_may_still_differ_in_length():
    @op
    def weighted(x, w):
        y = np.zeros(4)
        for i in range(len(x)):
            y[int(abs(x[i])) % 4] += w[i]
        return y

    x = np.arange(100.0)
    for w in x + 1, np.arange(130.0), x - 1:
        assert_close(weighted(x, w), weighted.__wrapped__(x, w))
    with pytest.raises(IndexError, match="70"):
        weighted(x, x[:70])
    equal, unequal = (yaml.safe_load(weighted.spec(x, w))["weighted"]["args"] for w in (x, x[:70]))
    assert equal["x"] == equal["w"] and unequal["x"] != unequal["w"]


def test_an_axis_that_constants_index_may_still_have_any_length():
    @op
    def gray(image):
        y = np.zeros(len(image))
        for i in range(len(image)):
            y[i] = image[i, 0] + 2 * image[i, 1] - image[i, 2] * image[i].sum()
        return y

    colours = np.arange(200.0).reshape(40, 5)
    for image in colours[:, :3], colours, colours[:9, :3], colours[:, :4]:
        assert_close(gray(image), gray.__wrapped__(image))
    with pytest.raises(IndexError, match="2"):
        gray(colours[:, :2])


def test_the_size_that_constants_suggest_need_not_suit_a_branch_that_is_not_taken():
    @op
    def ends(a, is_weighted):
        y = a[0] + a[2]
        if is_weighted:
            y *= a @ np.array([1.0, 2, 3, 4])
        return y

    assert ends(np.array([1.0, 2, 4]), False) == 5
    assert ends(np.array([1.0, 2, 4, 8]), True) == 5 * 49


def test_a_while_that_counts_still_tells_of_an_overflow():
    @op
    def doubled(x, step):
        i, place = 0, 1
        while i < len(x):
            place += step
            i += 1
        return place

    assert doubled(X[0], 2**59) == 1 + 6 * 2**59
    with pytest.raises(ValueError, match="outgrows 64 bits"):
        doubled(X[0], 2**62)


def test_a_gradient_keeps_the_arguments_as_they_were():
    x = X[0].copy()
    pullback = opgen.vjp(lambda x: smooth(x, W) * smooth(x, W), x)[1]
    x[:] = 0
    with jax.enable_x64():
        expected = jax.grad(lambda x: (by_numpy(x, W, jax.numpy) ** 2).sum())(X[0])
    assert_close(pullback(np.ones(4))[0], np.asarray(expected))


def test_an_error_of_a_kernel_has_the_line():
    function = op(lambda x, i: x[i])
    line = function.__wrapped__.__code__.co_firstlineno
    with pytest.raises(IndexError, match=f"`x.i.` at test_as_an_op.py:{line}"):
        function(W, 3)


@pytest.mark.parametrize(
    ("signature", "args", "error", "message"),
    [
        ("(n)->(n),()", [W], TypeError, "has 1 results, and its signature 2"),
        ("(n)->()", [W], TypeError, "has 1 axes, and its signature 0"),
        ("(n)->(n+1)", [W], TypeError, "do not match"),
        ("(m,n)", [W], ValueError, "'x' must have at least 2 axes"),
        ("(n)", [W, W], TypeError, "'c' is an array; add it to the signature"),
        ("(n)", [W, {}], TypeError, "'c' is a dict"),
        ("(n)", [W.astype(object)], TypeError, "'x' is object"),
        ("(n),(),()", [], TypeError, "more arguments than"),
        ("n->n", [], ValueError, "cannot read the signature"),
    ],
)
def test_mistakes(signature, args, error, message):
    with pytest.raises(error, match=message):
        op(signature)(lambda x, c=1: x * c)(*args)


def test_a_source_that_is_missing_or_has_changed(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="cannot read the source"):
        op(eval("lambda x: x"))(W)
    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "edited.py").write_text("def f(x):\n    return x + 1\n")
    plain = importlib.import_module("edited").f
    early = op(plain)
    file.write_text("def f(x):\n    return x - 1  # now\n")
    assert_close(early(W), W + 1)
    with pytest.raises(TypeError, match="has changed since Python read it"):
        op(plain)(W)


def test_a_script_sends_its_op_to_a_spawned_process(tmp_path):
    assert pickle.loads(pickle.dumps(smooth)) is smooth
    (script := tmp_path / "script.py").write_text(textwrap.dedent("""
        import multiprocessing, pickle, sys, numpy as np
        from opgen_build import op

        if __name__ == "__main__":
            OFFSET = np.array([10, 20])

            @op("()->(2)")
            def shifted(x, *, by=2):
                return by * x + OFFSET

            if sys.argv[1:]:
                print(shifted(np.float64(1)), {"yaml", "jinja2", "Cython"} & set(sys.modules))
                sys.exit()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                copy = pickle.loads(pickle.dumps(shifted))
                print(*pool.map(shifted, np.ones(1)), copy.__wrapped__(1))
    """))  # fmt: skip
    assert python(script) == "[12. 22.] [12 22]"
    assert python(script, "from the cache") == "[12. 22.] set()"


def test_in_a_jupyter_kernel():
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel()

    def run(cell):
        said = []
        reply = client.execute_interactive(
            cell, timeout=120, output_hook=lambda m: said.append(m["content"].get("text", ""))
        )
        return reply["content"].get("evalue") or "".join(said).strip()

    try:
        run("import numpy as np\nfrom opgen_build import op\ndef helper(a):\n    return a * a")
        for power, expected in (1, "[0. 1. 4.]"), (2, "[ 0.  1. 16.]"):
            run(f"%env A=1\n@op\ndef f(x):\n    return np.abs(helper(x)) ** {power}")
            assert run("print(f(np.arange(3.0)))") == expected
        fault = run("@op\ndef f(x):\n    return np.union1d(x, x)\nf(np.ones(2))")
        assert fault.startswith("Cell In[6]:3:5: error: a formula has no np.union1d()")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
