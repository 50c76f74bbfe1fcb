"""What to tell an author who writes something that formulas do not have."""

from __future__ import annotations

import ast

from ...diagnostics import misspelt
from .names import name_of, parts_of
from .vocabulary import BUILT_INS, FUNCTIONS_OF

# The functions that a formula has only after their module's name.
_QUALIFIED = {name: f"{m}.{name}" for m in ("np.linalg", "np") for name in FUNCTIONS_OF[m]}

# Functions of Python, NumPy, SciPy and PyTorch, each with a formula that means the same.
_EQUIVALENTS = {
    "relu6": "clip(a, 0, 6)",
    "leaky_relu": "a if a > 0 else 0.01 * a",
    "elu": "a if a > 0 else expm1(a)",
    "celu": "a if a > 0 else expm1(a)",
    "selu": "1.0507009873554805 * (a if a > 0 else 1.6732632423543772 * expm1(a))",
    "prelu": "a if a > 0 else b * a",
    "swish": "silu(a)",
    "gelu": "0.5 * a * (1 + erf(a / sqrt(2)))",
    "mish": "a * tanh(softplus(a))",
    "softsign": "a / (1 + abs(a))",
    "hardtanh hard_tanh": "clip(a, -1, 1)",
    "hardsigmoid hard_sigmoid": "clip(a / 6 + 0.5, 0, 1)",
    "hardswish hard_swish": "a * clip(a / 6 + 0.5, 0, 1)",
    "logsigmoid log_sigmoid log_expit": "-softplus(-a)",
    "logsoftmax": "log_softmax(a)",
    "vecdot": "sum(a * b)",
    "cat": "concatenate([a, b])",
    "flatten": "a.reshape(-1)",
    "clone": "a.copy()",
    "sorted": "sort(a)",
    "cumulative_sum": "cumsum(a)",
    "cumulative_prod": "cumprod(a)",
    "fmean": "mean(a)",
    "fsum": "sum(a)",
    "clamp": "clip(a, b, c)",
    "lerp": "a + c * (b - a)",
    "sub": "a - b",
    "mul": "a * b",
    "div": "a / b",
    "neg": "-a",
    "sqr": "a * a",
    "sgn": "sign(a)",
    "ln": "log(a)",
    "frac": "a - trunc(a)",
    "exp10": "10.0 ** a",
    "cot": "1 / tan(a)",
    "sec": "1 / cos(a)",
    "csc": "1 / sin(a)",
    "coth": "1 / tanh(a)",
    "sech": "1 / cosh(a)",
    "csch": "1 / sinh(a)",
    "math.isclose": "a == b or isfinite(a - b) and abs(a - b) <= 1e-9 * maximum(abs(a), abs(b))",
    "math.remainder": "a - b * rint(a / b)",
}
EQUIVALENTS = {name: text for names, text in _EQUIVALENTS.items() for name in names.split()}
NUMBERS = {"e": "exp(1)", "tau": "2 * pi"}

# Functions that no short formula can replace. They are listed so that they are not taken for typos:
# many are one letter away from a built-in function.
_LACKING = """
    accumulate acot acoth addr arccot arccoth arcsec arcsech asec asech bin bitwise_nand bitwise_nor
    cond conv cosd cosdg coshm cosm cosm1 cummax cummin erfcinv erfi
    exit exp1 expi expm expn fft frexp i0 insert isnat isqrt
    logcumsumexp logical_nand logical_nor logm long map mode modf nancumprod nancumsum
    pmax pmean pmin print psum radian scan signm sind sinhm sinm smm sqrtm
    tand tanhm tanm topk uint
    bdtr bdtri fdtr fdtri gdtr i1 igamma k0 k0e k1 k1e nbdtr nbdtri pdtr pdtri rgamma y0 y1
    dft intc intp le lqn msort rrelu short str svd vars
"""
LACKING = frozenset(_LACKING.split())

# Usage hints for functions that take more arguments in other libraries, which change the result.
_USAGES = {
    "log": "write log(a), or log(a) / log(b) for the base b",
    "round": "write round(a), or round(a * 100) / 100 for two decimals",
    "around": "write around(a), or around(a * 100) / 100 for two decimals",
    "where": "write where(a, b, c); for the places where a mask holds, np.flatnonzero(mask)",
    "softplus": "write softplus(a), or softplus(beta * a) / beta",
    "nan_to_num": "write nan_to_num(a), or `b if isnan(a) else a` for another value",
    "isclose": "write isclose(a, b), or `abs(a - b) <= atol + rtol * abs(b)`",
}


# How to do without other functions, and without methods.
_WAYS = {
    "gather take_along_axis index_select": "index with the array, as in a[indices]",
    "permute": "write a.transpose(...), with the axes in their new order",
    "unsqueeze": "index with None, as in a[:, None]",
    "dstack": "write stack([a, b], axis=...)",
    "split chunk array_split": "slice it, as in a[:k], a[k:]",
    "tri": "write tril(ones((m, n)))",
    "fill": "write a[:] = value, or full_like(a, value)",
    "nonzero argwhere": "write np.flatnonzero(a)",
    "at": "add in index notation, as in y[ids[i]] += 1",
    "list tuple": "write [item for item in a]",
    "prange": "write range(...); opgen finds the loops that threads can share",
    "view": "write a.reshape(...)",
    "item": "index it, as in a[0]; a scalar needs no .item()",
    "to type": "write a.astype(...)",
}
WAYS = {name: text for names, text in _WAYS.items() for name in names.split()}
_MEMBERS = {
    "append": "make the array with zeros(n) and assign its elements, or write a list comprehension",
    "sort": "write a = sort(a)",
    "grad": "only the formula under `grad` has gradients",
}
_JOINERS = {"r_": "write np.hstack([a, b])", "c_": "write np.column_stack([a, b])"}
_SYNTAX: dict[type, tuple[str, str]] = {
    ast.Import: ("`import`", "remove it; `np` and `math` are there already"),
    ast.ImportFrom: ("`import`", "remove it; the functions are there already"),
    ast.AnnAssign: ("an annotation", "leave the type out; to convert, write .astype(...)"),
    ast.NamedExpr: ("`:=`", "assign in a statement of its own"),
    ast.Delete: ("`del`", "remove it"),
    ast.Global: ("`global`", "pass the value to the def, and return the new one"),
    ast.Nonlocal: ("`nonlocal`", "pass the value to the def, and return the new one"),
    ast.Try: ("`try`", "test with `if` first"),
    ast.With: ("`with`", "remove it; a formula gives no warnings"),
    ast.Match: ("`match`", "write `if` and `elif`"),
    ast.Expr: ("an expression that is not assigned", "write `y = ...`"),
    ast.Constant: ("this constant", "formulas have numbers, bools, text and None"),
}


def lacking_syntax(node: ast.AST) -> tuple[str, str]:
    """The message and the hint for Python that a formula cannot hold."""
    other = "this syntax", "docs/formulas.md lists what it can; a numpy or cython body can do more"
    what, hint = _SYNTAX.get(type(node), other)
    return f"a formula cannot hold {what}", hint


def for_member(name: str) -> str:
    if name in BUILT_INS and name not in _MEMBERS:
        return f"write {name}(a)"
    return _MEMBERS.get(name) or instead_of(name) or "docs/formulas.md lists the methods"


def for_constant(name: str) -> str:
    return _JOINERS.get(name, "write its value")


def only_on_the_right(
    name: str, use: ast.AST, statement: ast.Assign | ast.AugAssign
) -> tuple[str, str]:
    """The message and the hint for an index that the target of its statement lacks."""
    assert isinstance(use, ast.Subscript)
    axis = [*map(name_of, parts_of(use))].index(name)
    size = f"{ast.unparse(use.value)}.shape[{axis}]"
    total = f"sum({ast.unparse(statement.value)} for {name} in range({size}))"
    return f"the index '{name}' is only on the right", f"assign it above, or write `{total}`"


def is_known(name: str) -> bool:
    """Whether `name` is a function of some library, and so is not a typo."""
    return name in _QUALIFIED or name.lower() in {*EQUIVALENTS, *LACKING, *WAYS}


def instead_of(name: str) -> str:
    """A hint on what to write in place of the function `name`. Empty if there is none."""
    if name in BUILT_INS or name in _QUALIFIED:
        return f"write {name if name in BUILT_INS else _QUALIFIED[name]}(...)"
    if not is_known(name):
        near = misspelt(name, BUILT_INS)
        return f"did you mean '{near}'?" if near else ""
    if text := EQUIVALENTS.get(name.lower()):
        return f"formulas have no {name}(); write `{text}`"
    way = WAYS.get(name.lower(), "write it with loops, or compute it in a numpy or cython body")
    return f"formulas have no {name}(); {way}"


def usage(name: str, arity: int) -> str:
    """A hint on how to call the built-in `name`, for a call with the wrong arguments."""
    return _USAGES.get(name) or f"write {name}({', '.join('abc'[:arity])})"
