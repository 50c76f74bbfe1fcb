"""Each fault in a formula has its place, marked here with », and a hint that works if followed."""

import pytest
import yaml

from loops.signatures import spec
from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.spec.library import read_library

SIGNATURE = "x[n] a[m,n] ids[n]:int64 k=int -> y[n]"
# A formula, a part of its message, a part of its hint, and the formula with the hint followed.
FAULTS = [
    ("y[i] = a[»j, i]", "'j' is only on the right", "`sum(a[j, i] for j in range(a.shape[0]))`",
     "y[i] = sum(a[j, i] for j in range(a.shape[0]))"),
    ("for i in range(n): pass\n»y[i] = x[i]", "a loop that has ended", "another name",
     "for i in range(n): pass\ny[j] = x[j]"),
    ("»y[i + 1] = 0", "indexes no axis alone", "for i in range(...)",
     "for i in range(n - 1): y[i + 1] = 0"),
    ("t = x * 2\nu = t\n»u[0] = 1\ny = t + u", "also change 't'", ".copy()",
     "t = x * 2\nu = t.copy()\nu[0] = 1\ny = t + u"),
    ("t = a * 2\nr = t[0]\n»r *= 2\ny = t[0]", "also change 't'", ".copy()",
     "t = a * 2\nr = t[0].copy()\nr *= 2\ny = t[0]"),
    ("t = a * 2\nfor row in t:\n    »row /= 2\ny = t[0]", "also change", ".copy()",
     "t = a * 2\nfor row in t:\n    row = row.copy()\n    row /= 2\ny = t[0]"),
    ("def f(v):\n    »v[0] = 1\n    return v\nt = x * 2\ny = f(t) + t", "also change 't'",
     ".copy()", "def f(v):\n    v[0] = 1\n    return v\nt = x * 2\ny = f(t.copy()) + t"),
    ("»x[0] = 1\ny = x", "write to the argument 'x'", "x = x.copy()",
     "x = x.copy()\nx[0] = 1\ny = x"),
    ("»y[ids] += x", "drop the repeated indices", "y[ids[i]] += x[i]", "y[ids[i]] += x[i]"),
    ("y = »x[1:] + x", "the sizes n and max(n - 1, 0) do not match", "equal",
     "y[1:] = x[1:] + x[:-1]"),
    ("»y = a", "2 axes cannot go to 1", "sum()", "y = sum(a, axis=0)"),
    ("if »x > 0:\n    y = x", "must be a scalar", "any(...)", "if any(x > 0):\n    y = x"),
    ("y = »x[n / 2]", "must be an integer", "//", "y = x[n // 2]"),
    ("y = »x[0, 1]", "rank 1 gets 2 indices", "core dimensions", "y = x[1]"),
    ("y = »x[::0]", "a step cannot be 0", "leave it out", "y = x[::]"),
    ("y = »sum(a, axis=k)", "known when the op is built", "write it out", "y = sum(a, axis=0)"),
    ("y = »sum(a, axis=2)", "no axis 2", "core dimensions", "y = sum(a, axis=0)"),
    ("y = »softmax(a)[0]", "needs an axis", "axis=-1", "y = softmax(a, axis=-1)[0]"),
    ("y = »max(x, 0)", "for scalars", "maximum(a, b)", "y = maximum(x, 0)"),
    ("y = »mean(x, out=x)", "unexpected keyword argument 'out'", "axis=...", "y = mean(x, axis=0)"),
    ("t = []\nfor v in x:\n    »t.append(v)\ny = t", ".append()", "list comprehension",
     "t = [v for v in x]\ny = t"),
    ("»x.sort()\ny = x", ".sort()", "a = sort(a)", "x = sort(x)\ny = x"),
    ("y = »a.view()[0]", ".view()", "a.reshape(...)", "y = a.reshape(-1)[0]"),
    ("y = »[0.0] * n", "* repeats this list", "full(n, value)", "y = full(n, 0.0)"),
    ("y = »np.r_[0, x[1:]]", "no np.r_", "np.hstack([a, b])", "y = np.hstack([0, x[1:]])"),
    ("y = »torch.exp(x)", "no torch.exp()", "write exp(...)", "y = exp(x)"),
    ("y = x + »ord('ab')", "one character", "ord('a')", "y = x + ord('a')"),
    ("t = None\n»if x[0] > 0: t = 1\ny = x * (t is None)", "only numbers", "in place of None",
     "t = -1\nif x[0] > 0: t = 1\ny = x * (t == -1)"),
    ("p = arange(n)\ndef f(i):\n    while p[i] != i:\n        »p[i] = p[p[i]]\n    return i\n"
     "y = f(1)", "cannot write to 'p'", "return the values", "y = x"),
    ("def f(i):\n    return »f(i - 1) if i else 1\ny = f(k)", "cannot call itself", "a loop",
     "for i in range(k): y = y + 1"),
    ("def f():\n    »y[0] = 1\nf()\ny = y + 1", "'y'", "", "def f():\n    return 1\ny[0] = f()"),
    ("h = x\n»for _ in range(k):\n    h = h[None]\ny = sum(h)", "'h' has rank 1 in one place",
     "start", "h = x[None]\nfor _ in range(k):\n    h = h * 2\ny = sum(h)"),
    ("for i in »prange(n): y[i] = 1", "unknown function", "range(...)",
     "for i in range(n): y[i] = 1"),
    ("p, q = »x.shape[1]\ny = p", "no item 1 among 1", "core dimensions", "p, q = a.shape\ny = p"),
    ("y += x[»i]", "'i' is only on the right", "`sum(x[i] for i in range(x.shape[0]))`",
     "y += sum(x[i] for i in range(x.shape[0]))"),
    ("t = zeros(n + 1)\n»t[i + 1] = t[i] + x[i]\ny = t[1:]", "'i' indexes two axes", "the loop",
     "t = zeros(n + 1)\nfor i in range(n): t[i + 1] = t[i] + x[i]\ny = t[1:]"),
    ("g = »(v for v in x)\ny = sum(g) + max(g)", "must be used once", "list comprehension",
     "g = [v for v in x]\ny = sum(g) + max(g)"),
    ("g = »(v for v in x)\nfor i in range(n): y += sum(g)", "in no loop", "list comprehension",
     "g = [v for v in x]\nfor i in range(n): y += sum(g)"),
    ("t = x * 1\ng = »(v for v in t * 2)\nt[0] = 9\ny = sum(g)", "source changes", "list comp",
     "t = x * 1\ng = [v for v in t * 2]\nt[0] = 9\ny = sum(g)"),
    ("k = 1\nf = lambda: k\ng = »(v for v in x[:f()])\nk = 2\ny = sum(g)", "source", "list comp",
     "k = 1\nf = lambda: k\ng = [v for v in x[:f()]]\nk = 2\ny = sum(g)"),
    ("g = »(v for v in x)\nt[i] = x[i] + sum(g)\ny = t", "in no loop", "list comprehension",
     "g = [v for v in x]\nt[i] = x[i] + sum(g)\ny = t"),
    ("b = 0\nfor v in x:\n    y += b\n    if v > 0:\n        b = 1\n    b = »u", "unknown name", "",
     "b = 0\nfor v in x:\n    y += b\n    if v > 0:\n        b = 1\n    b = v"),
    ("t = x\ng = »(v for v in t)\nt = -x\ny = sum(g)", "must be used once", "list comprehension",
     "t = x\ng = [v for v in t]\nt = -x\ny = sum(g)"),
    ("t = x * 2\ndef f(v=t): return v\n»t[0] = 7\ny = f()", "also change 'f'", ".copy()",
     "t = x * 2\ndef f(v=t.copy()): return v\nt[0] = 7\ny = f()"),
    ("t = a * 2\nu = einsum('ij->ji', t)\n»t[0] = 7\ny = u[0, 0]", "also change 'u'", ".copy()",
     "t = a * 2\nu = einsum('ij->ji', t).copy()\nt[0] = 7\ny = u[0, 0]"),
    ("t = x * 2\nb = t[..., 0]\n»t[0] = 7\ny = b", "also change 'b'", ".copy()",
     "t = x * 2\nb = t[..., 0].copy()\nt[0] = 7\ny = b"),
    ("t = x * 2\nb = t[0, ...] if k else 1\n»b += 1\ny = t", "also change 't'", ".copy()",
     "t = x * 2\nb = t[0, ...].copy() if k else 1\nb += 1\ny = t"),
    ("t, b = x * 2, 0\nfor i in range(k):\n    b = t[i, ...]\n»t[0] = 7\ny = b", "also change 'b'",
     ".copy()", "t, b = x * 2, 0\nfor i in range(k):\n    b = t[i, ...].copy()\nt[0] = 7\ny = b"),
    ("t = zeros(n, int32)\n»t /= 2\ny = t", "int32 cannot take", "a = a + b",
     "t = zeros(n, int32)\nt = t / 2\ny = t"),
    ("y = »uint64(k) >> ids", "a uint64 and a signed integer", "uint64(...)",
     "y = uint64(k) >> uint64(ids)"),
]  # fmt: skip


def nested(line, depth):
    lines = (f"{' ' * level}{line.format(level)}" for level in range(depth))
    return "\n".join([*lines, f"{' ' * depth}y[0] += 1"])


DOUBLING = [f"def f{i + 1}(v): return f{i}(v[1:]) + f{i}(v[:-1])" for i in range(30)]
TOO_LARGE = [
    (nested("for i{} in range(k):", 17), "nested more than 16 deep"),
    (nested("if x[{}] > 0:", 41), "nested more than 40 deep"),
    ("\n".join(["def f0(v): return sum(v)", *DOUBLING, "y = f30(x)"]), "more than 20,000"),
    ("y = sum([0] * 10**9)", "more than 20,000 items"),
    ("t = [x] * 1\n" + "t = t + t\n" * 40 + "y = sum(t)", "more than 20,000 items"),
    ("t = x\n" + "t = t, t\n" * 40 + "y = x", "more than 20,000 items"),
    (f"y = x * 0x{'f' * 5000}", "more than 4096 bits"),
    (f"y = sum(x[{'None, ' * 16}:])", "more than 16 axes"),
]


@pytest.fixture
def faults(tmp_path):
    def run(formula):
        text = yaml.safe_dump({"f": spec(SIGNATURE, "?")}, sort_keys=False).partition("  formula")[
            0
        ]
        lines = "".join(f"    {line}\n" for line in formula.split("\n"))
        (tmp_path / "ops.yaml").write_text(f"{text}  formula: |\n{lines}".replace("»", ""))
        analyse(read_library([tmp_path / "ops.yaml"], report := Report()), "ops", True, report)
        before = f"{text}  formula: |\n{lines}".partition("»")[0].split("\n")
        return report.diagnostics(), (len(before), len(before[-1]) + 1)

    return run


@pytest.mark.parametrize(
    ("formula", "message", "hint", "followed"), FAULTS, ids=lambda text: text[:30]
)
def test_a_fault(faults, formula, message, hint, followed):
    [found], place = faults(formula)
    assert message in found.message
    assert hint in found.hint
    assert (found.location.line, found.location.column) == place
    assert not faults(followed)[0]


def test_each_faulty_statement_is_reported_once(faults):
    found, _ = faults("t = x[0.5]\nu = t + 1\nfor i in range(n):\n    y[i] = wrong\ny = y + u")
    assert [each.message for each in found] == [
        "an index must be an integer",
        "unknown name 'wrong'",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("formula", "message"), TOO_LARGE, ids=range(len(TOO_LARGE)))
def test_a_formula_past_a_limit_is_refused(faults, formula, message):
    assert message in faults(formula)[0][0].message


@pytest.mark.parametrize(
    "formula",
    [nested("for i{} in range(k):", 16), nested("if x[{}] > 0:", 40)],
    ids=["loops", "branches"],
)
def test_a_formula_at_a_limit_builds(faults, formula):
    assert not faults(formula)[0]
