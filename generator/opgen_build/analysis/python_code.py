"""Checks the author's Python, without running it: `numpy`, `grad`, `shape` and `result_type`."""

from __future__ import annotations

import ast
import builtins
import copy
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from .. import limits
from ..diagnostics import Report, SpecError, nearest, suggest
from ..python_text import expression, global_names, indented, parsed, unused
from ..spec import code
from ..spec.document import Text
from ..spec.model import OpSpec
from ..spec.names import ARGUMENT_NAMES, NUMPY_BODY_NAMES, check_name
from .helpers import Helpers, in_import_order

_BUILT_INS = frozenset(dir(builtins))


@dataclass(frozen=True)
class PythonCode:
    text: str
    imports: tuple[str, ...]  # the statements for the modules that it uses
    ops: frozenset[str]  # what it calls as ops.name


@dataclass(frozen=True)
class WrittenGrad:
    code: PythonCode
    cotangents: tuple[str, ...]  # the parameter for each return's cotangent
    gradients: Mapping[str, str]  # for each argument that gets one, the local that holds it
    unset: tuple[str, ...]  # the locals that the code may leave unassigned


@dataclass(frozen=True)
class Scope:
    op: OpSpec
    callable_ops: Collection[str]
    helpers: Helpers
    report: Report

    def check(self, text: Text, parameters: Collection[str]) -> PythonCode:
        tree = code.parse_statements(text)
        code.check_depth(text, tree, limits.BODY_DEPTH)
        free = _free_names(text, parameters)
        modules = {module.value.partition(".")[0] for module in self.op.imports}
        known = {*NUMPY_BODY_NAMES, *modules, *parameters}
        unknown, called = free - known - _BUILT_INS, set()
        choices = dict.fromkeys(sorted(known | _assigned(tree)) if unknown else ())
        for node in sorted(ast.walk(tree), key=_position):
            match node:
                case ast.Name(name) if name in unknown:
                    unknown.remove(name)
                    hint = suggest(name, choices, "a module must be in `imports`")
                    self.report.error(code.locate(text, node), f"unknown name '{name}'", hint)
                case ast.Name(name, ast.Store()) if name in ARGUMENT_NAMES - {"self"}:
                    check_name(name, code.locate(text, node), "a variable", ARGUMENT_NAMES)
                case ast.Attribute(ast.Name("ops"), name) if "ops" in free:
                    called.add(name)
                    if name not in self.callable_ops:
                        hint = suggest(name, self.callable_ops, "it must be in the same package")
                        self.report.error(code.locate(text, node), f"there is no op '{name}'", hint)
        used = (module for module in self.op.imports if module.value.partition(".")[0] in free)
        imports = in_import_order(map(self.helpers.statement, used))
        return PythonCode(text.value, tuple(imports), frozenset(called))


def _free_names(text: Text, parameters: Collection[str]) -> set[str]:
    """The globals that the code reads once it is a function's body."""
    wrapping = False
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text.value, "", "exec", dont_inherit=True)
            wrapping = True
            wrapped = f"def _({', '.join(parameters)}):\n{indented(text.value)}\n    pass"
            compile(wrapped, "", "exec", dont_inherit=True)
            return global_names(wrapped)
    except SyntaxError as error:
        hint = "a body assigns to the names of the returns; it does not return them"
        hint = hint if "return" in error.msg else "the body becomes a Python function"
        line, column = (error.lineno or 1) - wrapping, (error.offset or 1) - 1 - 4 * wrapping
        where = text.at_line(max(line, 1), max(column, 0))
        raise SpecError(where, f"syntax error: {error.msg}", hint) from None


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _assigned(tree: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}


def check_python_names(op: OpSpec) -> None:
    """Arguments must not hide the modules that Python code sees."""
    taken = NUMPY_BODY_NAMES | {module.value.partition(".")[0] for module in op.imports}
    for entry in (*op.args, *op.returns):
        check_name(entry.name, entry.location, "a value in Python code", taken)
    for dim in (dim for arg in op.tensors for dim in arg.type.core if dim.value.isidentifier()):
        check_name(dim.value, dim.location, "a value in Python code", taken)


def numpy_body(scope: Scope, text: Text) -> tuple[PythonCode, tuple[str, ...]]:
    """The code, and the name that holds each return when it ends."""
    assigned = _assigned(code.parse_statements(text))
    checked = scope.check(text, scope.op.parameters)
    results = []
    for ret in scope.op.returns:
        results.append(ret.name if ret.name in assigned else ret.inplace)
        if not results[-1]:
            near = nearest(ret.name, assigned)
            hint = f"is that '{near}'?" if near else f"add `{ret.name} = ...`"
            scope.report.error(text.at(0), f"the body never assigns the return '{ret.name}'", hint)
    return checked, tuple(results)


def rule_expression(scope: Scope, text: Text) -> PythonCode:
    tree = copy.deepcopy(code.parse_expression(text))
    checked = scope.check(text, scope.op.parameters)
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("np") as module, "broadcast_shapes"):
                module.id = "rt"  # NumPy's takes only known sizes
    return replace(checked, text=expression(tree))


def written_grad(scope: Scope, text: Text) -> WrittenGrad:
    """Turns `x.grad` into a plain local, and skips the gradients that nobody asked for."""
    op, tree = scope.op, code.parse_statements(text)
    returns = [ret.name for ret in op.returns]
    checked = scope.check(text, [*op.parameters, *returns])
    taken = {*op.parameters, *returns, *(n.id for n in ast.walk(tree) if isinstance(n, ast.Name))}
    local = {}
    for name in (*(arg.name for arg in op.args), *returns):
        local[name] = unused(f"{name}_grad", taken)
        taken.add(local[name])

    uses = list(_grad_uses(tree, local))
    for node, name in uses:
        arg = op.argument(name)
        if arg and not arg.type.is_tensor:
            hint = "declare it as a tensor to differentiate in it"
            raise code.fault(text, node, f"the attribute '{name}' has no gradient", hint)
    written = {name for node, name in uses if type(node.ctx) is ast.Store and name not in returns}
    if not written:
        raise text.fault("`grad` assigns no gradient", "write `x.grad = ...`")
    read = {name for node, name in uses if type(node.ctx) is not ast.Store}
    for node, name in uses:
        if name not in written and name not in returns:
            hint = f"read a return's cotangent, as in {returns[0]}.grad" if returns else "assign it"
            raise code.fault(text, node, f"'{name}.grad' is never assigned", hint)

    lines = [line.encode() for line in text.lines]
    for node, name in sorted(uses, key=lambda use: _position(use[0]), reverse=True):
        if node.lineno != node.end_lineno:
            raise code.fault(text, node, f"'{name}.grad' is split over lines", "join them")
        line = lines[node.lineno - 1]
        renamed = line[: node.col_offset] + local[name].encode() + line[node.end_col_offset :]
        lines[node.lineno - 1] = renamed
    skippable = {local[name]: name for name in written if name not in read}
    guarded = _guard_assignments(b"\n".join(lines).decode(), skippable)
    gradients = {arg.name: local[arg.name] for arg in op.args if arg.name in written}
    cotangents = tuple(local[name] for name in returns)
    plain = (statement for statement in parsed(guarded).body if isinstance(statement, ast.Assign))
    certain = {name for statement in plain for name in _assigned(statement) if name in skippable}
    unset = tuple(name for name in gradients.values() if name not in certain)
    return WrittenGrad(replace(checked, text=guarded), cotangents, gradients, unset)


def _grad_uses(tree: ast.AST, names: Collection[str]) -> Iterator[tuple[ast.Attribute, str]]:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(name), "grad") if name in names:
                yield node, name


def _guard_assignments(source: str, skippable: Mapping[str, str]) -> str:
    lines, statements = source.split("\n"), parsed(source).body
    if len(skippable) < 2:
        return source
    for index, statement in reversed(list(enumerate(statements))):
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        followed = index + 1 < len(statements) and statements[index + 1].lineno == last
        match statement:
            case ast.Assign([ast.Name(name)], col_offset=0) if name in skippable and not followed:
                block = indented("\n".join(lines[first - 1 : last]))
                lines[first - 1 : last] = [f'if "{skippable[name]}" in _wanted:', block]
    return "\n".join(lines)
