"""What a formula raises in a call, and what it must not raise."""

import jax
import numpy as np
import pytest

import opgen
from formulas.kit import assert_same
from loops.signatures import spec

pytestmark = pytest.mark.slow

SPECS = {
    "pick": spec("x[n] i:int64 -> y", "t = 2 * x\ny = t[i]"),
    "ahead": spec("x[n] -> y[n]", "y[i] = x[i + 1]"),
    "take": spec("x[n] ids[m]:int64 -> y", "y = sum(x[ids])"),
    "put": spec("ids[m]:int64 -> y[3]", "y[ids[i]] += 1"),
    "cell": spec("a[m,n] j:int64 -> y", "y = a[0, j]"),
    "strict": spec(
        "x[n] -> y",
        """
        assert x[0] > 0, "it starts low"
        assert x[1] != 0
        if x[2] > 5:
            raise IndexError(f"{x[2]} is high")
        return sum(x)
        """,
    ),
    "guarded": spec(
        "x[n] ids[m]:int64 -> y[m] z[m]:bool w[m]",
        """
        for i in range(m):
            value = x[ids[i]]
            y[i] = value if ids[i] < n else -1
            z[i] = ids[i] >= n or x[ids[i]] > 1
        w = where(ids < n, x[ids], -1)
        """,
    ),
    "shared": spec(
        "x[n] ids[n]:int64 -> y[n]",
        "t = x[ids] + x + x[::-1]\ny[i] = t[i] + t[i] if ids[i] < n else -1",
    ),
    "kept": spec(
        "x[n] ids[m]:int64 limit:int64 -> y[m] z[m] w[m]",
        """
        a = x.copy()
        before, heavy = a[ids], sum(x[ids][:, None] * x, axis=1)
        a[0] = 0
        y = where(ids < limit, before + a[1], -1)
        z = where(ids < limit, heavy + heavy[::-1][::-1], -1)
        last = 0
        for i in range(m):
            if i > 0 and ids[i - 1] < limit:
                w[i] = last
            last = x[ids[i]]
        """,
    ),
    "missed": spec("x[n] ids[n]:int64 -> y[n]", "t = zeros(n)\nt[ids] = x\ny = where(x > 0, t, 0)"),
    "carried": spec(
        "x[n] k:int64 use:bool -> y",
        "a, b = 0, 0\nfor i in range(k):\n    a, b = x[i], a\nif use:\n    y = b",
    ),
    "whole": spec("x[n] -> y:int64", "y = int(x[0])"),
    "inverse": spec("x[n] -> y[n]", "y[i] = 1 / i"),
    "added": spec("x[n] w[m] -> y[n]", "y = x + w"),
    "part": spec("x[n] k:int64 -> y", "y = sum(x[:k] * x[:2])"),
    "largest": spec("x[n] -> y", "y = max(x[x > 0])"),
    "top": spec("a[m,n] -> y[m]", "y = max(a, axis=1)"),
    "stops": spec(
        "x[n] -> y", "for v in x:\n    if v < 0:\n        fail('a {0} \"b\" é')\n    y += v"
    ),
    "unset": spec("x[n] -> y", "for v in x:\n    if v > 0:\n        last = v\ny = last"),
    "room": spec("k:int64 -> y", "t = zeros((k, k))\nt[0, 0] = 1\ny = t[-1, -1]"),
    "stride": spec("x[n] k:int64 -> y", "y = sum(x[::k])"),
    "ratio": spec(
        "x[n] d=int -> y[n]", "for i in range(n):\n    if x[i] > 9:\n        y[i] = 1 / d"
    ),
    "halves": spec("x[d] w[d//2] -> y", "y = x[::2] @ w"),
    "cut": spec("x[n] k:int64 -> y", "y = sum(x[:k] + x[k:])"),
    "cut_product": spec("x[n] k:int64 -> y", "y = x[:k] @ x[k:]"),
    "head": spec("x[n] k:int64 -> y[n]", "y[:k] = x"),
    "far": spec("x[n] k:uint64 -> y", "y = x[k]"),
    "span": spec("a:int64 b:int64 -> y", "y = len(range(a, b))"),
    "place": spec("a[m,n] -> y[m]:int64", "y = argmax(a, axis=1)"),
    "rises": spec("x[n] -> y:bool", "y = any(x[i + 1] > x[i] for i in range(n))"),
    "some": spec("x[n] -> y[n-2]", "y = x[2:]", requires="n >= 3"),
    "positive": spec("x[n] -> y", "y = sum(ops.some(x[x > 0]))"),
}
X = np.arange(1.0, 41)


@pytest.mark.parametrize("index", [40, -41, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_names_the_op_the_line_the_index_and_the_size(ops, index):
    message = rf"pick: index {index} is out of range for size 40, in `t\[i\]` at ops.yaml:(\d+)"
    for indices in index, [0] * 18 + [index, 1]:
        with pytest.raises(IndexError, match=message) as caught:
            ops.pick(X, indices)
    line = int(caught.value.args[0].partition("ops.yaml:")[2].partition(";")[0])
    project = ops.__path__[0].rpartition("generated")[0]
    with open(f"{project}op_specs/ops.yaml") as file:
        assert "formula" in "".join(file.readlines()[line - 3 : line])


def test_assert_and_raise_give_their_text_or_their_code(ops):
    assert ops.strict([1.0, 2, 3]) == 6
    for x, text in (
        ([0, 1, 1], "it starts low"),
        ([1, 0, 1], "x[1] != 0 is"),
        ([1, 1, 9], "is high"),
    ):
        with pytest.raises(ValueError, match="strict: ") as caught:
            ops.strict(np.array(x, float))
        assert text in str(caught.value)


def test_every_kind_of_access_is_checked(ops):
    for call, index in (
        (lambda: ops.ahead(X), 40),
        (lambda: ops.take(X, [0] * 30 + [77]), 77),
        (lambda: ops.put([0, 3]), 3),
        (lambda: ops.cell(X.reshape(5, 8), 8), 8),  # its offset is inside the array
        (lambda: ops.pick([], 0), 0),
        (lambda: ops.far(X, np.uint64(2**64 - 1)), 2**63 - 1),
        (lambda: ops.rises(-X), 40),
    ):
        with pytest.raises(IndexError, match=f"index {index} is out of range"):
            call()


def test_a_stored_value_raises_only_where_a_branch_uses_it(ops):
    ids = np.array([3, 99, 5, 40, 0])
    y, z, w = ops.kept(X, ids, 40)
    assert_same(y, np.array([6.0, -1, 8, -1, 3]))
    assert_same(z, np.where(ids < 40, 2 * (ids + 1) * X.sum(), -1))
    assert_same(w, np.array([0.0, 4, 0, 6, 0]))
    with pytest.raises(IndexError, match="index 40 "):
        ops.kept(X, ids, 41)
    gradient = opgen.grad(lambda x: ops.kept(x, ids, 40)[2].sum())(X)
    assert_same(gradient, np.isin(np.arange(40), [3, 5]) * 1.0)


def test_a_store_out_of_range_raises_though_only_a_branch_reads_its_array(ops):
    with pytest.raises(IndexError, match="index 99 "):
        ops.missed(X[:3], np.array([0, 99, 2]))


def test_an_error_travels_with_a_carried_value(ops):
    assert (ops.carried(X, 41, True), ops.carried(X, 50, False)) == (40, 0)
    with pytest.raises(IndexError, match=r"index 41 .*x\[i\]"):
        ops.carried(X, 43, True)


def test_a_read_that_is_not_used_raises_nothing(ops):
    y, z, w = ops.guarded(X, [0, 2**62, 40, 39] * 5)
    assert y.tolist() == w.tolist() == [1, -1, -1, 40] * 5
    assert z.tolist() == [False, True, True, True] * 5
    assert ops.shared([1.0, 2], [1, 2]).tolist() == [10, -1]


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("whole", ([np.nan],), r"int\(\) gets NaN"),
        ("whole", ([2.0**63],), "out of range"),
        ("added", (X, [1.0]), "requires m == n"),
        ("part", (X, 3), "the sizes 3 and 2 do not match|the sizes 2 and 3 do not match"),
        ("largest", (-X,), r"max\(\) has no elements"),
        ("top", (np.zeros((2, 0)),), r"max\(\) has no elements"),
        ("stops", ([1, -1],), r'stops: a \{0\} "b" é'),
        ("unset", (-X,), "'last' has no value"),
        ("room", (-1,), "the size -1 is negative"),
        ("stride", (X, 0), "a step is 0"),
        ("ratio", (X, 0), "division by zero"),
        ("cut", (X, 0), "do not match"),
        ("cut", (X, 40), "do not match"),
        ("cut_product", (X, 0), "do not match"),
        ("head", (X, 0), "the sizes 40 and 0 do not match"),
        ("span", (-(2**63), 2**62), "too far apart"),
        ("place", (np.zeros((2, 0)),), r"argmax or argmin\(\) has no elements, in `argmax"),
        ("positive", ([1, -1, 2],), "requires n >= 3 for some"),
        ("halves", (X, X), r"'w' must have the shape \[..., d//2\] with d//2 = 20"),
    ],
)
def test_a_value_error(ops, name, args, message):
    with pytest.raises(ValueError, match=message):
        getattr(ops, name)(*args)


def test_the_same_ops_with_valid_arguments(ops):
    assert ops.whole([-2.9]) == -2
    assert ops.part(X, 2) == 5
    assert ops.cut(X, 20) == X.sum()
    assert ops.stride(X, -(2**63)) == 40
    assert ops.span(2**62, -(2**63)) == 0
    assert ops.positive([1, -1, 2, 3, 4]) == 7
    assert ops.rises(X)
    assert ops.unset([1, 2, -3]) == 2
    assert ops.ratio(X[:5], 0).tolist() == [0] * 5
    assert_same(ops.top(np.zeros((0, 0))), np.zeros(0))
    assert_same(ops.inverse(X[:3]), np.array([np.inf, 1, 0.5]))


@pytest.mark.parametrize("size", [2**24, 2**40])
def test_a_temporary_that_cannot_be_allocated(ops, size):
    with pytest.raises(MemoryError):
        ops.room(size)
    assert ops.room(1) == 1


def test_infer_finds_sizes_that_differ(ops):
    specs = [opgen.TensorSpec((size,), "float64") for size in (4, 5)]
    with pytest.raises(ValueError, match="requires m == n"):
        opgen.infer(ops.added, *specs)
    named = (opgen.TensorSpec((name,), "float64") for name in "ab")
    assert opgen.infer(ops.halves, *named).shape == ()


def test_an_error_reaches_jax(ops):
    with jax.enable_x64(), pytest.raises(Exception, match="index 50 is out of range for size 40"):
        jax.jit(opgen.to_jax(ops.pick))(X, 50).block_until_ready()
