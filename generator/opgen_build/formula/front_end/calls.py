"""Finds what a call or an attribute means: a def, a built-in function, a method, or another op."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...diagnostics import counted
from ..arrays.shaping import elementwise
from ..arrays.values import Array, Items, Selection, Value, element_of, shape_of
from ..ir.expressions import CONSTANTS
from ..ir.functions import FUNCTIONS
from ..ir.graph import FormulaError, Node
from . import hints, vocabulary
from .control import chosen
from .frame import Closure, Frame
from .names import name_of
from .operators import operands
from .primitives import PRIMITIVES, extreme_of

_Parameter = inspect.Parameter


def spliced(frame: Frame, nodes: Sequence[ast.expr]) -> Iterator[Value]:
    """The values of some items or arguments, where `*shape` gives several."""
    for node in nodes:
        if not isinstance(node, ast.Starred):
            yield frame.value(node)
        elif isinstance(items := frame.value(node.value), Items):
            yield from items.values
        else:
            raise frame.fault(node, "`*` needs a tuple that is written out", "pass each item")


def module_of(frame: Frame, node: ast.expr) -> str:
    """The module that a node names, such as `np` or `scipy.special`. Empty if it is none."""
    match node:
        case ast.Name(name) if name in vocabulary.MODULES and not frame.home_of(name):
            return vocabulary.MODULES[name]
        case ast.Attribute(owner, name):
            module = f"{module_of(frame, owner)}.{name}"
            return module if module in vocabulary.FUNCTIONS_OF else ""
    return ""


def attribute(frame: Frame, node: ast.Attribute) -> Value:
    graph, name = frame.graph, node.attr
    if module := module_of(frame, node.value):
        constants = CONSTANTS | vocabulary.CONSTANTS_OF.get(module, {})
        if name not in constants:
            hint = f"call it: {module}.{name}(...)" if name in vocabulary.BUILT_INS else ""
            raise FormulaError(
                f"a formula has no {module}.{name}", hint or hints.for_constant(name)
            )
        return graph.literal(constants[name])
    if name in ("real", "imag"):
        return frame.call(name, [frame.value(node.value)], {})
    if name not in ("shape", "ndim", "size", "dtype", "T"):
        hint = f"call it: .{name}(...)" if name in vocabulary.METHODS else hints.for_member(name)
        raise FormulaError(f"a formula has no .{name}", hint)
    value = frame.value(node.value)
    if isinstance(value, Selection) and isinstance(value.item, Node) and name in ("size", "dtype"):
        return frame.call("len", [value], {}) if name == "size" else graph.literal(value.item.type)
    shape = shape_of(value := frame.numeric(value))
    match name:
        case "shape":
            return Items(shape)
        case "ndim":
            return graph.literal(len(shape))
        case "size":
            return frame.writer.sizes.product(shape)
        case "dtype":
            return graph.literal(frame.writer.strong(element_of(value)).type)
    return frame.call("transpose", [value], {})


def called(frame: Frame, node: ast.Call) -> Value:
    function, args = node.func, list[Value]()
    if any(keyword.arg is None for keyword in node.keywords):
        raise FormulaError("a call in a formula has no `**`", "write each keyword out")
    match function:
        case ast.Attribute(ast.Name("ops"), name):
            return frame.context.calls_op(frame, name, node)
        case ast.Attribute(ast.Attribute(owner, name), "outer") if module_of(frame, owner) == "np":
            return _outer(frame, name, node)
        case ast.Attribute(ast.Attribute(owner, "maximum" | "minimum" as name), "accumulate") if (
            module_of(frame, owner) == "np"
        ):
            name = f"_accumulated_{name}"
        case ast.Attribute(owner, name) if module := module_of(frame, owner):
            if name not in vocabulary.FUNCTIONS_OF[module]:
                qualified = f"{module}.{name}"
                hint = _instead_of(frame, qualified if hints.is_known(qualified) else name, node)
                raise FormulaError(f"a formula has no {qualified}()", hint)
            name = vocabulary.FUNCTIONS_OF[module][name]
        case ast.Attribute(owner, name):
            if name not in vocabulary.METHODS or _is_library(frame, owner):
                is_method = not _is_library(frame, owner)
                hint = hints.for_member(name) if is_method else _instead_of(frame, name, node)
                spelled = f".{name}" if is_method else ast.unparse(function)
                raise FormulaError(f"a formula has no {spelled}() here", hint)
            args, name = [frame.value(owner)], vocabulary.METHODS[name]
        case ast.Name(name) if not is_def(frame, name):
            if name not in vocabulary.BUILT_INS and frame.text:
                raise FormulaError(f"unknown function '{name}'", _instead_of(frame, name, node))
        case _:
            if not isinstance(closure := frame.value(function), Closure):
                raise FormulaError("this is not a function", "to multiply, write *")
            args, lent = [*spliced(frame, node.args)], frame.loans.get(node, ())
            return frame.call(closure, args, keywords_of(frame, node), lent)
    if name == "where" and len(node.args) == 3 and not node.keywords:
        test, yes, no = node.args
        sides = partial(frame.value, yes), partial(frame.value, no)
        return chosen(frame, frame.value(test), *sides, broadcasts=True)
    args += spliced(frame, node.args)
    keywords = keywords_of(frame, node)
    if name in vocabulary.REDUCING and node.args and not isinstance(function, ast.Attribute):
        return _bare_reduction(frame, name, node, args, keywords)
    is_product_of_math = name == "prod" and name_of(getattr(function, "value", node)) == "math"
    if name in vocabulary.REDUCING and (is_product_of_math or _gets_generator(node)):
        keywords = over_items(frame, args, keywords)
    return frame.call(name, args, keywords)


def _outer(frame: Frame, name: str, node: ast.Call) -> Value:
    args = [*spliced(frame, node.args)]
    if (
        name not in FUNCTIONS.keys() & vocabulary.FUNCTIONS_OF["np"]
        or len(args) != 2
        or node.keywords
    ):
        raise FormulaError("a formula has no such outer()", "write it as np.add.outer(a, b)")
    return frame.call(
        name, [frame.call("_outer_operand", args, {}), frame.call("array", args[1:], {})], {}
    )


def keywords_of(frame: Frame, node: ast.Call) -> dict[str, Value]:
    return {str(keyword.arg): frame.value(keyword.value) for keyword in node.keywords}


def is_def(frame: Frame, name: str) -> bool:
    """Whether a called name is the author's. One that holds a number never hides a function."""
    home = frame.home_of(name)
    has_failed = name in frame.failed and name not in vocabulary.BUILT_INS
    return has_failed or bool(home and isinstance(home.names[name].value, Closure))


def _is_library(frame: Frame, owner: ast.expr) -> bool:
    """Whether the owner of a call is a name like `torch` or `scipy.special`, and no value."""
    while isinstance(owner, ast.Attribute):
        owner = owner.value
    return isinstance(owner, ast.Name) and not (frame.home_of(owner.id) or owner.id in frame.failed)


def _instead_of(frame: Frame, name: str, call: ast.Call) -> str:
    hint = frame.context.suggests_op(frame, name, call) or hints.instead_of(name)
    return hint or "docs/formulas.md lists them; a numpy body can call others"


def _gets_generator(node: ast.Call) -> bool:
    return bool(node.args) and isinstance(node.args[0], ast.GeneratorExp)


def over_items(frame: Frame, args: list[Value], keywords: dict[str, Value]) -> dict[str, Value]:
    """The keywords with which a reduction runs over items, and keeps the axes that those have."""
    first = args[0] if args else None
    if isinstance(first, Selection):
        has_axes = isinstance(first.item, Array)
    elif isinstance(first, Items):
        has_axes = not all(isinstance(item, Node) for item in first.values)
    else:
        has_axes = isinstance(first, Array) and first.rank > 1
    return {"axis": frame.graph.literal(0), **keywords} if has_axes and not args[1:] else keywords


def _bare_reduction(
    frame: Frame, name: str, node: ast.Call, args: list[Value], keywords: dict[str, Value]
) -> Value:
    """A reduction with no `np.`. Where Python has one of that name, its meaning comes first."""
    if name in ("max", "min") and args[1:] and not keywords:
        if not all(isinstance(arg, Node) for arg in args):
            hint = f"write {name}imum(a, b) by element, or {name}(a, axis=...) along an axis"
            raise FormulaError(f"{name}(a, b) is for scalars", hint)
        return extreme_of(frame, name, args)
    if name in ("sum", "max", "min", "any", "all") and args[1:]:
        raise FormulaError(f"{name}() takes its axis by name", f"write {name}(a, axis=...)")
    is_list = isinstance(args[0], Items) or (isinstance(args[0], Array) and args[0].is_list)
    if _gets_generator(node) or (name == "sum" and is_list):
        keywords = over_items(frame, args, keywords)
    stops_early = name in ("any", "all") and _gets_generator(node) and not keywords
    return frame.call(f"_{name}_in_turn" if stops_early else name, args, keywords)


def built_in(
    frame: Frame, name: str, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    if (
        name in vocabulary.REDUCING
        and args
        and isinstance(args[0], Node)
        and args[0] not in frame.context.items
    ):
        hint = "only values with a core dimension can be reduced, such as `x: tensor[..., n]`"
        raise FormulaError(f"{name}() has nothing to reduce here", hint)
    if name in vocabulary.LIBRARY:
        return frame.call(frame.library_function(vocabulary.LIBRARY[name]), args, keywords)
    if name in vocabulary.DTYPE_NAMES and name not in PRIMITIVES and len(args) == 1:
        return frame.call("_astype", [*args, frame.graph.literal(name.rstrip("_"))], keywords)
    if name in PRIMITIVES:
        signature = inspect.signature(PRIMITIVES[name])
        public = signature.replace(parameters=[*signature.parameters.values()][1:])
        _bind(name, public, args, keywords)
        return PRIMITIVES[name](frame, *args, **keywords)
    arity = FUNCTIONS[name].arity if name in FUNCTIONS else 3 if name == "where" else 1
    if keywords:
        raise FormulaError(f"{name}() takes no keywords in a formula", hints.usage(name, arity))
    if len(args) != arity or name not in FUNCTIONS:
        message = f"{name}() takes {counted(arity, 'argument')}, not {len(args)}"
        raise FormulaError(message, hints.usage(name, arity))
    result = elementwise(frame.writer, partial(frame.writer.call, name), operands(frame, args))
    if name in ("real", "imag") and isinstance(args[0], Array) and isinstance(result, Array):
        return replace(result, memory=args[0].memory, is_view=True)  # as NumPy gives it
    return result


def _bind(
    name: str, signature: inspect.Signature, args: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    try:
        return dict(signature.bind(*args, **keywords).arguments)
    except TypeError as error:
        shown = (
            f"{p.name}=..." if p.default is not p.empty or p.kind is p.KEYWORD_ONLY else p.name
            for p in signature.parameters.values()
        )
        name = name.removeprefix("_numpy").removeprefix("_linalg").lstrip("_")
        raise FormulaError(f"{name}(): {error}", f"write {name}({', '.join(shown)})") from None


def bound(
    function: Closure, args: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    """The value of each of a def's parameters."""
    own, defaults = function.node.args, function.defaults
    groups = (
        (_Parameter.POSITIONAL_ONLY, own.posonlyargs),
        (_Parameter.POSITIONAL_OR_KEYWORD, own.args),
        (_Parameter.KEYWORD_ONLY, own.kwonlyargs),
    )
    parameters = [
        _Parameter(arg.arg, kind, default=None if arg.arg in defaults else _Parameter.empty)
        for kind, group in groups
        for arg in group
    ]
    if len({each.name for each in parameters}) < len(parameters):
        raise FormulaError("two parameters of the def have one name", "rename one of them")
    name = getattr(function.node, "name", "lambda")
    given = _bind(name, inspect.Signature(parameters), args, keywords)
    return {
        n: function.frame.current(each) for n, each in defaults.items() if n not in given
    } | given
