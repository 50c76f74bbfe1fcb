"""The gradient of a `numpy` body that is one call, such as `y = np.sin(x)`.

Tracing turns every NumPy function into an op of this form, so these ops cannot get their own
gradients by tracing. The gradient comes from the slopes in the table of formula functions, and is
written as NumPy code.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace

from ..formula.back_ends.numpy_code import RESERVED, emit_assignment
from ..formula.derivatives.pullback import Seed, pull_back
from ..formula.ir import builder
from ..formula.ir.expressions import evaluate
from ..formula.ir.functions import FUNCTIONS, Function
from ..formula.ir.graph import (
    FormulaError,
    Graph,
    Node,
    Program,
    is_inexact,
    kind_of,
    part_type,
    reachable,
    rewrite,
)
from ..formula.ir.kinds import Kind
from ..formula.ir.liveness import guard_branches
from ..python_text import global_names, indented
from ..spec import code
from ..spec.document import Text
from ..spec.model import DtypeFormat, OpSpec
from .python_code import PythonCode, WrittenGrad

_FLAGS = "special", "first"  # locals of the written code


def table_grad(op: OpSpec, ops: Mapping[str, OpSpec | None]) -> WrittenGrad | None:
    """The gradient of such an op. None for any other op, whose body is traced."""
    function = _sole_call(op, op.numpy, "np.") if not op.is_native else None
    if function is None or function.float_macro:
        return None
    result = op.returns[0].name
    names = [*op.parameters, result, *(f"{name}_grad" for name in (*op.parameters, result))]
    if len(set(names)) < len(names) or not RESERVED.union(_FLAGS).isdisjoint(names):
        return None
    kinds, called = {kind_of(each.inputs[0]) for each in op.formats}, set[str]()
    dtypes = [dtype for dtype in ("complex128", "float64") if kind_of(dtype) in kinds]
    texts = [*dict.fromkeys(_text(op, ops, function, dtype, names, called) for dtype in dtypes)]
    if not all(texts):
        return None
    text, gradients = texts[0], {name: f"{name}_grad" for name in op.parameters}
    if texts[1:]:
        text = _either(f'{names[0]}.dtype.kind == "c"', *texts)
    unset = tuple(gradients.values()) if len(gradients) > 1 else ()
    return WrittenGrad(PythonCode(text, (), frozenset(called)), (names[-1],), gradients, unset)


def _either(test: str, yes: str, no: str) -> str:
    """Code that runs one of two blocks. Linters ask for an expression, where that can do it."""
    (target, _, first), (_, _, second) = yes.partition(" = "), no.partition(" = ")
    if "\n" not in yes + no:
        return f"{target} = {first} if {test} else {second}"
    return f"if {test}:\n{indented(yes)}\nelse:\n{indented(no)}"


def _text(
    op: OpSpec,
    ops: Mapping[str, OpSpec | None],
    function: Function,
    dtype: str,
    names: list[str],
    called: set[str],
) -> str:
    """The code for operands of the kind of `dtype`, or "". It adds the ops that it calls."""
    graph = Graph("float64")  # or any float, since the code's constants are Python numbers
    inputs = {name: graph.input(name, dtype, False) for name in op.parameters}
    try:
        value = evaluate(graph, f"{function.name}({', '.join(inputs)})", **inputs)
    except FormulaError:  # it has no complex form
        return ""
    if not value.is_inexact:
        return ""
    seed = Seed(value, graph.input(names[-1], value.type, False), graph.const(True, "bool"))

    def in_numpy(node: Node, args: list[Node]) -> Node:
        if node is value and node.args:
            return graph.input(op.returns[0].name, value.type, False)
        if node.op is Kind.CAST and node.type_kind == "c":  # NumPy promotes by itself
            return args[0]
        is_missing = isinstance(node.op, Function) and node.op.numpy.startswith("rt.")
        if is_missing and (name := _op_for(node.function, op, ops)):
            called.add(name)
            return graph.node(replace(node.function, numpy=f"ops.{name}(a)"), args, node.type)
        return graph.with_args(node, args)

    found = [
        node or graph.const(0, graph.real) for node in pull_back(graph, [seed], [*inputs.values()])
    ]
    blocks = []
    for name, gradient in zip(inputs, rewrite(found, in_numpy), strict=True):
        block = _assignment(Program(graph, inputs, {}), f"{name}_grad", gradient, seed, names)
        blocks.append(f'if "{name}" in _wanted:\n{indented(block)}' if len(inputs) > 1 else block)
    text = "\n".join(blocks)
    # With these names, tracing finds a rule that is quicker, or that knows the dtype.
    return text if global_names(text).isdisjoint({"rt", "real"}) else ""


def _sole_call(op: OpSpec, body: Text | None, prefix: str) -> Function | None:
    """The function that the body applies, if it only does that, to floats of one dtype."""
    entries = (*op.args, *op.returns)
    is_plain = (
        len(op.returns) == 1
        and op.differentiable
        and not (op.grad or op.requires or op.in_place or op.labels)
        and all(e.type.loops and not (e.type.core or e.type.container) for e in entries)
        and not any(arg.optional for arg in op.args)
        and op.formats
        and all(map(_is_uniform, op.formats))
    )
    match code.parse_statements(body).body if body and is_plain else None:
        case [ast.Assign([ast.Name(target)], ast.Call(callee, args, []))]:
            name = ast.unparse(callee)
            function = FUNCTIONS.get(name.removeprefix(prefix)) if name.startswith(prefix) else None
            fits = target == op.returns[0].name and tuple(map(ast.unparse, args)) == op.parameters
            return function if function and fits and function.arity == len(args) else None
    return None


def _is_uniform(dtype_format: DtypeFormat) -> bool:
    """Whether the operands have one inexact dtype, and the result that or the type of its parts."""
    (first, *_), result = dtype_format.dtypes, dtype_format.dtypes[-1]
    return (
        {*dtype_format.inputs} == {first}
        and is_inexact(first)
        and result in (first, part_type(first))
    )


def _op_for(function: Function, caller: OpSpec, ops: Mapping[str, OpSpec | None]) -> str:
    """The name of a package op whose formula is this function, which NumPy lacks; or ""."""
    needed = {each.inputs[0] for each in caller.formats if kind_of(each.inputs[0]) == "f"}
    fitting = (op for op in ops.values() if op and _sole_call(op, op.formula, "") is function)
    names = (op.name for op in fitting if needed <= {each.inputs[0] for each in op.formats})
    return next(names, "")


def _assignment(program: Program, target: str, gradient: Node, seed: Seed, names: list[str]) -> str:
    """The NumPy statements that assign one gradient.

    A slope may have special cases, as that of `hypot` has at the origin. NumPy computes every
    branch for every element, so a branch that holds for all of them is run alone.
    """

    def text(name: str, node: Node) -> str:
        return "\n".join(emit_assignment(program, name, node, names))

    graph = program.graph
    if gradient.op is Kind.CONST:
        return f"{target} = {gradient.value}"
    floats = reachable([gradient], lambda node: not node.is_inexact)
    if all(node.op is not Kind.INPUT or node is seed.cotangent for node in floats):
        return text(target, gradient)  # it only picks among cotangents, so it needs no guards
    everywhere = text(target, guard_branches(graph, [gradient])[0])
    special, usual = graph.const(False, "bool"), gradient
    while usual.op is Kind.WHERE:
        special, usual = builder.apply(graph, "logical_or", special, usual.args[0]), usual.args[2]
    if usual is gradient:
        return everywhere
    cases = [("special", special, "not special.any()", usual)]
    if gradient.args[1].op is not Kind.CONST:
        cases.append(("first", gradient.args[0], "first.all()", gradient.args[1]))
    flags = "".join(f"{text(flag, condition)}\n" for flag, condition, _, _ in cases)
    branches = "\nelif ".join(
        f"isinstance({flag}, np.ndarray | np.generic) and {test}:\n{indented(text(target, value))}"
        for flag, _, test, value in cases
    )
    return f"{flags}if {branches}\nelse:\n{indented(everywhere)}"
