"""Rewrites a function, and those that it calls, as defs of a formula that need nothing outside."""

from __future__ import annotations

import ast
import builtins
import copy
import inspect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..diagnostics import Location, Source
from ..scipy_names import OF_SCIPY
from .source import definition_of, place_of, refusal, source_of
from .spelling import constant_text, dtype_name, function_text
from .statements import FAIL, plain_statements

# Names that a formula gives a meaning of their own.
_RESERVED = frozenset({"np", "numpy", "math", "ops", "fail"})
_LIBRARIES = "numpy", "scipy", "torch", "jax", "opgen"
_MOST_ELEMENTS = 10_000  # of a constant array
_SCOPES = ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp
_MISSING = object()


class Table(NamedTuple):
    """A constant array."""

    dtype: str
    shape: tuple[int, ...]
    items: tuple[float, ...]


class Translation(NamedTuple):
    name: str  # of the last def, which is the function itself
    text: str
    places: tuple[Location, ...]  # of each line
    tables: Mapping[str, Table]


def translated(function: FunctionType, source: Source) -> Translation:
    unit = _Unit({function.__code__.co_filename: source})
    name, lines, places = unit.define(function, keeps_defaults=False), [], list[Location]()
    unit.rename_hiding_variables()
    for node, home in unit.defs:
        text = ast.unparse(node)
        pairs = zip(_statements(ast.parse(text).body[0]), _statements(node), strict=True)
        origins = {new.lineno: place_of(home, old) for new, old in pairs}
        for number, line in enumerate([*text.split("\n"), ""], 1):
            lines.append(line)
            places.append(origins.get(number) or places[-1])
    return Translation(name, "\n".join(lines), tuple(places), unit.tables)


def _statements(root: ast.AST) -> Iterator[ast.stmt]:
    return (node for node in ast.walk(root) if isinstance(node, ast.stmt))


def _bound_in(scope: ast.AST) -> set[str]:
    """The variables of a function or a comprehension."""
    found, pending = set[str](), [*ast.iter_child_nodes(scope)]
    while pending:
        match node := pending.pop():
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
                found.add(name)
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)
    return found


class _Unit:
    """All the defs of one formula."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self.sources = sources
        self.defs: list[tuple[ast.FunctionDef, Source]] = []
        self.tables: dict[str, Table] = {}
        self.names: dict[int, str] = {}  # of each function and table, by its id
        self.held: list[object] = []  # those, since another object may get the id of a freed one
        self.taken = {*_RESERVED, *OF_SCIPY, *dir(builtins)}
        self.variables: set[str] = set()
        # For each of the authors' names: the nodes that spell it, each with the field that does.
        self.mentions = defaultdict[str, list[tuple[ast.AST, str]]](list)
        self.hidden: set[str] = set()  # the names that we wrote where a variable has them too

    def name_for(self, value: object, wanted: str) -> str:
        self.held.append(value)
        self.names[id(value)] = self.fresh(wanted)
        return self.names[id(value)]

    def rename_hiding_variables(self) -> None:
        """Renames those that would hide a name of ours, in all defs, so that keywords still fit."""
        ours = {*_RESERVED, *self.names.values(), *self.hidden}
        for name in sorted(ours & self.variables):
            new = self.fresh(name)
            for node, field in self.mentions[name]:
                setattr(node, field, new)

    def fresh(self, wanted: str) -> str:
        wanted = wanted.lstrip("_") if wanted.lstrip("_").isidentifier() else "function"
        names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        name = next(n for n in names if n not in self.taken and n not in self.variables)
        self.taken.add(name)
        return name

    def define(self, function: FunctionType, keeps_defaults: bool = True, ranks: Any = ()) -> str:
        """The name of the def. `ranks` has those that its first parameters must have."""
        if id(function) in self.names:
            return self.names[id(function)]
        file = function.__code__.co_filename
        source = self.sources.get(file) or self.sources.setdefault(file, source_of(function))
        found = copy.deepcopy(definition_of(function, source))
        self.variables.update(*(_bound_in(n) for n in ast.walk(found) if isinstance(n, _SCOPES)))
        name = self.name_for(function, function.__name__)
        if found.args.vararg or found.args.kwarg:
            raise refusal(source, found, "an op takes no *args or **kwargs", "name each parameter")
        body = found.body
        if isinstance(body, ast.expr):
            body = [ast.copy_location(ast.Return(body), body)]
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        reader = _Reader(self, function, source)
        node = ast.copy_location(
            ast.parse(f"def {name}({', '.join(parameters)}): 0").body[0], found
        )
        assert isinstance(node, ast.FunctionDef)
        why = f"inside an op, {function.__name__}() takes just its core dimensions"
        checks = (
            f"assert {p}.ndim == {n}, {why!r}" for p, n in zip(parameters, ranks, strict=False)
        )
        node.body = [*(_at(ast.parse(check).body[0], found) for check in checks), *body]
        reader.visit(node)
        for (key, parameter), arg in zip(parameters.items(), [*node.args.args], strict=True):
            has_default = keeps_defaults and parameter.default is not parameter.empty
            default = reader.spelled(parameter.default, key, found) if has_default else None
            if keeps_defaults and parameter.kind is parameter.KEYWORD_ONLY:
                node.args.args.remove(arg)
                node.args.kwonlyargs.append(arg)
                node.args.kw_defaults.append(default)
            elif default:
                node.args.defaults.append(default)
        self.defs.append((node, source))
        return name


def _at(tree: Any, model: ast.AST) -> Any:
    for node in ast.walk(tree):
        ast.copy_location(node, model)
    return tree


class _Reader(ast.NodeTransformer):
    """Replaces the names that one function takes from its closure, its module and Python."""

    def __init__(self, unit: _Unit, function: FunctionType, source: Source) -> None:
        self.unit, self.function, self.source = unit, function, source
        self.bound: set[str] = set()

    def mention(self, node: ast.AST, field: str) -> None:
        self.unit.mentions[getattr(node, field)].append((node, field))

    def generic_visit(self, node: ast.AST) -> ast.AST:
        outer = self.bound
        if isinstance(node, ast.FunctionDef):
            if outer:
                self.mention(node, "name")
            node.returns = None
            node.body = plain_statements(node.body, self.function_of, self.source)
        elif isinstance(node, ast.arg):
            self.mention(node, "arg")
            node.annotation = None
        if isinstance(node, ast.FunctionDef | ast.Lambda):  # defaults belong to the outer scope
            args = node.args
            defaults: Any = [
                [d and self.visit(d) for d in ds] for ds in (args.defaults, args.kw_defaults)
            ]
            args.defaults, args.kw_defaults = [], []
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):  # and so does the first iterable
            first, node.generators[0].iter = self.visit(node.generators[0].iter), ast.Constant(0)
        self.bound = outer | _bound_in(node) | {""} if isinstance(node, _SCOPES) else outer
        super().generic_visit(node)
        self.bound = outer
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            node.args.defaults, node.args.kw_defaults = defaults
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):
            node.generators[0].iter = first
        return node

    def function_of(self, node: ast.expr) -> object:
        """What a called name stands for. A local of the same name is noticed later."""
        return None if (found := self.outside(node, strict=False)) is _MISSING else found

    def outside(self, node: ast.expr, strict: bool = True) -> Any:
        """The value of an expression that needs no variable, such as `config.rate`."""
        match node:
            case ast.Name(name) if name not in self.bound:
                code, cells = self.function.__code__, self.function.__closure__ or ()
                if name in (*code.co_varnames, *code.co_cellvars) and not strict:
                    return _MISSING
                try:
                    if name in code.co_freevars:
                        return cells[code.co_freevars.index(name)].cell_contents
                    return (vars(builtins) | self.function.__globals__)[name]
                except (KeyError, ValueError):
                    if strict:
                        hint = "define it before the op's first call"
                        raise refusal(self.source, node, f"'{name}' is not defined", hint) from None
            case ast.Attribute(owner, name):
                found = self.outside(owner, strict)
                if found is not _MISSING and not isinstance(found, np.ndarray | np.generic):
                    return getattr(found, name, _MISSING)
            case ast.Subscript(owner, ast.Constant(key)):
                if isinstance(found := self.outside(owner, strict), Mapping):
                    return found.get(key, _MISSING)
            case ast.Call(called, [argument], []):
                function = self.outside(called, strict)
                describes = any(function is each for each in (np.finfo, np.iinfo, np.dtype))
                if describes and dtype_name(dtype := self.outside(argument, strict)):
                    return self.constant_call(function, dtype, node)
                if function is ord and isinstance(argument, ast.Constant):
                    return self.constant_call(ord, argument.value, node)
        return _MISSING

    def constant_call(self, function: Any, argument: object, node: ast.expr) -> Any:
        try:
            return function(argument)
        except (TypeError, ValueError) as error:
            raise refusal(self.source, node, str(error), "check the argument") from None

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == FAIL:
            node.func = _at(ast.Name("fail", ast.Load()), node)
            return node
        if isinstance(node, ast.Name) and node.id in self.bound:
            self.mention(node, "id")
            return node
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if isinstance(node, ast.expr) and is_read and (found := self.outside(node)) is not _MISSING:
            return self.spelled(found, ast.unparse(node), node)
        if isinstance(node, ast.Attribute) and isinstance(self.outside(node.value), ModuleType):
            message = f"there is no {ast.unparse(node)}"
            raise refusal(self.source, node, message, "check its spelling and its import")
        return self.call(node) if isinstance(node, ast.Call) else self.generic_visit(node)

    def call(self, node: ast.Call) -> ast.AST:
        if (function := self.outside(node.func)) is _MISSING:
            calls_a_def = not isinstance(node.func, ast.Attribute)
            self.generic_visit(node)
        else:
            called = self.spelled(function, ast.unparse(node.func), node, is_called=True)
            calls_a_def = ast.unparse(called) in self.unit.names.values()
            node.func = ast.Constant(0)
            self.generic_visit(node)
            node.func = called
        for keyword in node.keywords if calls_a_def else ():
            self.mention(keyword, "arg")
        return node

    def spelled(self, value: Any, shown: str, node: ast.AST, is_called: bool = False) -> ast.expr:
        ways = (function_text, constant_text) if is_called else (constant_text, function_text)
        text = ways[0](value) or ways[1](value) or self.defined(value, shown, node)
        found: ast.expr = _at(ast.parse(text, mode="eval").body, node)
        self.unit.hidden |= {n.id for n in ast.walk(found) if isinstance(n, ast.Name)} & self.bound
        return found

    def defined(self, value: Any, shown: str, node: ast.AST) -> str:
        unit, ranks = self.unit, getattr(value, "_core_ranks", None)
        if type(value) is np.ndarray:
            if value.size > _MOST_ELEMENTS or value.dtype.kind not in "biuf":
                message = f"{shown} is not a real array of at most {_MOST_ELEMENTS:,} elements"
                raise refusal(self.source, node, message, "pass it as an argument")
            if id(value) not in unit.names:
                name = unit.name_for(value, shown)
                items = value.astype(float if value.dtype.kind == "f" else np.int64).ravel()
                unit.tables[name] = Table(value.dtype.name, value.shape, (*items.tolist(),))
            return unit.names[id(value)]
        plain = value.__wrapped__ if ranks is not None else getattr(value, "py_func", value)
        home = str(getattr(plain, "__module__", "")).partition(".")[0]
        is_own = home not in _LIBRARIES and not hasattr(plain, "_find_op")
        if isinstance(plain, FunctionType) and is_own:
            return unit.define(plain, ranks=ranks or ())
        hint = "use NumPy, math and functions of your own; pass other values as arguments"
        raise refusal(self.source, node, f"an op cannot use {shown}", hint)
