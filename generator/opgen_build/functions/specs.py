"""Writes the spec of a function for some kinds of arguments."""

from __future__ import annotations

import ast
import itertools
import math
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from .. import limits
from ..analysis import conditions
from ..analysis.formula_kernels import compiling
from ..diagnostics import Diagnostic, Location, Report, SpecError
from ..formula.front_end.ops import probing
from ..formula.front_end.ops.probing import Findings, NewArray, Result, Several
from ..on_demand.generating import PlacedText
from ..spec.document import Text
from ..spec.model import LOOP, Argument, DtypeFormat, Export, OpSpec, Return, ValueType
from ..spec.names import ARGUMENT_NAMES, PACKAGE_NAMES, class_name
from .arguments import Attribute, Axes, Choice, Constant, Kind, Tensor, are_equal
from .signature import Signature, renamed
from .spelling import constant_text
from .translation import Translation

_CONVERSIONS = {"b": "bool", "i": "int", "f": "float", "c": "complex"}
_LONGEST_LIST = 16  # a larger constant array is an attribute


@dataclass(frozen=True)
class Request:
    """A function, and the arguments that it is to be built for."""

    translation: Translation
    signature: Signature | None
    kinds: Mapping[str, Kind]  # by parameter
    defaults: Mapping[str, object]
    doc: str
    in_place: bool  # whether the op writes to arguments, or else returns their new values
    # For each tensor's core axes, numbers that are equal where the sizes are taken to be.
    groups: Sequence[Sequence[object]] = ()
    equal: Sequence[Axes] = ()  # more axes whose sizes are taken to be equal


class Spec:
    """It raises TypeError if the function has no op for such arguments."""

    def __init__(self, request: Request) -> None:
        self.request, self.translation = request, request.translation
        tree = ast.parse(self.translation.text).body
        self.main = next(n for n in reversed(tree) if isinstance(n, ast.FunctionDef))
        self.home = self.translation.places[self.main.lineno - 1]
        self.taken = {*ARGUMENT_NAMES, "np", "math", "ops", *self.translation.tables}
        self.taken |= {node.name for node in tree if isinstance(node, ast.FunctionDef)}
        self.names = {parameter: self.fresh(parameter) for parameter in request.kinds}
        self.kinds = {self.names[parameter]: kind for parameter, kind in request.kinds.items()}
        self.tensors = {n: kind for n, kind in self.kinds.items() if isinstance(kind, Tensor)}
        self.result, self.dimensions = self.fresh("result"), dict[str, str]()
        self.cores = self.argument_cores()
        self.op = self.provisional()
        findings = self.probed()
        self.written = findings.written
        self.likely_equal = self.as_axes(findings)
        self.merge([*findings.equal, *map(self.sizes_of, request.equal)])
        self.returns: dict[str, NewArray] = {}
        self.declared = self.declared_outputs(findings.result)
        self.layout, self.target = self.laid_out(findings.result)
        if not (self.returns or self.written):
            hint = "return a value, or assign to the elements of an argument"
            raise self.refusal("the function has no result", hint)

    def with_open_sizes(self) -> Spec:
        return Spec(replace(self.request, equal=()))

    def refusal(self, message: str, hint: str) -> TypeError:
        return TypeError(str(Diagnostic(self.home, message, hint)))

    def fresh(self, wanted: str) -> str:
        wanted = re.sub("^__+", "_", wanted)
        names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        self.taken.add(name := next(name for name in names if name not in self.taken))
        return name

    def argument_cores(self) -> dict[str, list[str]]:
        signature, groups = self.request.signature, iter(self.request.groups)
        given = dict(zip(self.kinds, signature.inputs, strict=False)) if signature else {}
        dims, found = self.dimensions, {}
        dims |= {name: name for name, kind in self.kinds.items() if kind == Attribute("int")}
        for name, tensor in self.tensors.items():
            own = [*map(str, next(groups, ()))] or [
                f"{name}.{at}" for at in range(len(tensor.ones))
            ]
            keys = given.get(name) or [f"#{key}" for key in own]
            for axis, (key, is_one) in enumerate(zip(keys, tensor.ones, strict=True)):
                if key not in dims and (key[0] == "#" or key.isidentifier()):
                    wanted = f"{name}_{axis}" if key[0] == "#" else key
                    dims[key] = "1" if is_one else self.fresh(wanted)
            found[name] = keys
        return {
            name: [dims.get(key) or renamed(key, dims) for key in keys]
            for name, keys in found.items()
        }

    def as_axes(self, findings: Findings) -> list[Axes]:
        """The sizes whose equality would spare checks. None, if a signature names the sizes."""
        if self.request.signature:
            return []
        places = {
            size: ([*self.kinds].index(name), axis)
            for name, core in self.cores.items()
            for axis, size in enumerate(core)
        }
        pairs = [(*places[a], *places[b]) for a, b in findings.indexed_alike]
        return [*pairs, *((*places[name], size) for name, size in findings.spelled_out.items())]

    def sizes_of(self, axes: Axes) -> tuple[str, str]:
        own = self.cores[[*self.kinds][axes[0]]][axes[1]]
        return (
            (own, self.cores[[*self.kinds][axes[2]]][axes[3]]) if axes[3:] else (str(axes[2]), own)
        )

    def merge(self, equal: Sequence[tuple[str, str]]) -> None:
        """Gives one name to the sizes that must be equal, which tells the compiler more."""
        self.merged: dict[str, str] = {}
        for pair in equal if not self.request.signature else ():
            first, second = (self.merged.get(name, name) for name in pair)
            self.merged = {k: first if v == second else v for k, v in self.merged.items()}
            self.merged[second] = first
        for core in self.cores.values():
            core[:] = (renamed(size, self.merged) for size in core)

    def with_loops(self, core: Sequence[str]) -> list[str]:
        return [LOOP, *core] if self.request.signature else [*core]

    def formula(self, before: Sequence[str], target: str, after: Sequence[str]) -> PlacedText:
        call = (
            f"{self.translation.name}({', '.join(itertools.starmap(_passed, self.kinds.items()))})"
        )
        lines = [*self.table_lines(), *before, f"{target} = {call}" if target else call, *after]
        text = "\n".join([self.translation.text, *lines, ""])
        places = (*self.translation.places, *[self.home] * len(lines))
        return PlacedText(text, self.home, "|", places=places)

    def table_lines(self) -> Iterator[str]:
        for name, (dtype, shape, items) in self.translation.tables.items():
            listed = name if len(items) > _LONGEST_LIST else constant_text([*items])
            yield f"{name} = np.array({listed}, {dtype!r}).reshape({shape})"

    def table_attributes(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"dtype": f"tuple[{type(table.items[0]).__name__}]", "default": [*table.items]}
            for name, table in self.translation.tables.items()
            if len(table.items) > _LONGEST_LIST
        }

    def provisional(self) -> OpSpec:
        """An op that may write to all its arrays, and returns only those."""
        home, args = self.home, []
        types = {n: "tensor" if isinstance(k, Tensor) else k.type for n, k in self.kinds.items()}
        types |= {name: entry["dtype"] for name, entry in self.table_attributes().items()}
        for name, text in types.items():
            container, _, base = text.rstrip("]").rpartition("[")
            core = self.cores.get(name)
            dims = None if core is None else tuple(Text(d, home) for d in self.with_loops(core))
            args.append(Argument(name, home, ValueType(base, container, dims), written=bool(core)))
        returns = tuple(Return(a.name, home, a.type, a.name) for a in args if a.written)
        dtypes = DtypeFormat(tuple(tensor.dtype for tensor in self.tensors.values()), (), home)
        export, formula = Export("", home, False), self.formula([], self.result, [])
        return OpSpec(
            self.translation.name, home, export, export, tuple(args), returns,
            formats=(dtypes,), formula=formula, as_python=True,
        )  # fmt: skip

    def probed(self) -> Findings:
        report = Report()
        with report.attempt(), compiling(self.op):
            self.check_arguments(probing.updated_parameters(self.op, self.main.name))
            return probing.probe(self.op, self.result, report)
        raise TypeError("\n".join(map(str, report.diagnostics())))

    def check_arguments(self, updated: Collection[str]) -> None:
        for arg, (name, kind) in zip(self.main.args.args, self.kinds.items(), strict=True):
            if isinstance(kind, Tensor) and kind.is_array and arg.arg in updated:
                message = f"'{name}' has no axes, so an op cannot update it in place"
                raise self.refusal(message, "pass a scalar, or an array with one element")
            if isinstance(kind, Tensor) and len(kind.ones) > limits.CORE_DIMENSIONS:
                message = f"'{name}' has more than {limits.CORE_DIMENSIONS} core axes"
                raise self.refusal(message, "merge some, or give a signature")

    def declared_outputs(self, result: Result) -> Iterator[tuple[str, ...] | None]:
        outputs = self.request.signature and self.request.signature.outputs
        if outputs is None:
            return itertools.repeat(None)
        if (count := sum(1 for _ in _leaves(result))) != len(outputs):
            message = f"the function has {count} results, and its signature {len(outputs)}"
            raise self.refusal(message, "give each result its brackets after ->")
        return iter(outputs)

    def laid_out(self, result: Result) -> tuple[Any, str]:
        """How the op's returns make up the function's result, and the target that takes them."""
        if isinstance(result, Several):
            layouts, targets = (
                zip(*map(self.laid_out, result.items), strict=True) if result.items else ((), ())
            )
            text = "".join(f"{target or self.fresh('_')}, " for target in targets)
            return ["list" if result.is_list else "tuple", *layouts], f"({text})" if text else ""
        declared = next(self.declared) if result else None
        if isinstance(result, str):
            if result in self.written:
                return {"argument": [*self.kinds].index(result)}, self.fresh("_")
            result = NewArray(self.tensors[result].dtype, tuple(self.cores[result]))
        if result is None:
            return None, ""
        name = self.fresh("result") if self.returns else self.result
        self.returns[name] = NewArray(result.dtype, self.sizes(result, declared))
        return len(self.returns) - 1, name

    def sizes(self, result: NewArray, declared: Sequence[str] | None) -> tuple[str, ...]:
        if declared is not None and len(declared) != len(result.shape):
            message = f"a result has {len(result.shape)} axes, and its signature {len(declared)}"
            raise self.refusal(message, "correct the signature, or leave out the part after ->")
        found = []
        for size, given in zip(result.shape, declared or itertools.repeat(""), strict=False):
            if given and {*re.findall(r"\b[^\W\d]\w*\b(?!\()", given)} <= self.dimensions.keys():
                given = renamed(given, self.dimensions)
                if size == "1" and given != "1" and given.isidentifier():
                    message = f"a result has the size 1, where its signature has {given}"
                    raise self.refusal(message, "correct the signature")
                size = given
            if size is None or not self.is_dimension(size):
                hint = "make it from shapes and Python ints, or fill an array that is an argument"
                raise self.refusal("the shape of a result is not known before the op runs", hint)
            found.append(renamed(size, self.merged))
        return tuple(found)

    def is_dimension(self, size: str) -> bool:
        try:
            conditions.dimension(self.op, Text(size, self.home))
        except SpecError:
            return False
        return len(size) < limits.TYPE_CHARACTERS // 2

    def arguments(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        is_trailing = True
        for parameter, name in reversed(self.names.items()):
            kind, default = self.kinds[name], self.request.defaults.get(parameter, ...)
            if isinstance(kind, Tensor):
                found[name], is_trailing = self.tensor_type(self.cores[name]), False
                continue
            is_plain = type(default).__name__ == kind.type and not isinstance(default, str)
            is_trailing &= is_plain or (default is None and kind == Constant("any", "None"))
            found[name] = {"dtype": kind.type, "default": default} if is_trailing else kind.type
            if kind == Constant("any", "None"):
                found[name] = {"dtype": "any", "default": None}
        return dict(reversed(found.items())) | self.table_attributes()

    def tensor_type(self, core: Sequence[str | None]) -> str:
        return f"tensor[{', '.join(self.with_loops([*map(str, core)]))}]"

    def conditions(self) -> Iterator[str]:
        for name, kind in self.kinds.items():
            if isinstance(kind, Attribute) and kind.length is not None:
                yield f"len({name}) == {kind.length}"
            elif isinstance(kind, Constant) and kind.text == "None":
                yield f"{name} is None"
            elif isinstance(kind, Constant) and kind.type == "TypeId":
                yield f"{name} == {kind.text.removeprefix('np.').rstrip('_')!r}"
            elif isinstance(kind, Constant) and not re.search(r"np\.|complex\(", kind.text):
                yield f"{name} == {kind.text}"

    def written_out(self) -> tuple[str, str, Sequence[Location]]:
        """The op's name, its YAML, and the place of each line of its formula."""
        returns, in_place = dict(self.returns), self.request.in_place
        new = {name: name if in_place else self.fresh(f"new_{name}") for name in self.written}
        for name in self.written:
            returns[new[name]] = NewArray(self.tensors[name].dtype, tuple(self.cores[name]))
        copies = [] if in_place else [f"{name} = {name}.copy()" for name in new]
        ends = [] if in_place else [f"{new[name]} = {name}" for name in new]
        formula = self.formula(copies, self.target, ends)
        name = self.translation.name + "_" * (self.translation.name in PACKAGE_NAMES)
        dtypes = ([*self.tensors.values()], [*returns.values()])
        entries = {
            "doc": self.request.doc,
            "class": name == class_name(name) or class_name(name) in ("None", "True", "False"),
            "args": self.arguments(),
            "args_signature": in_place and new and {"rw_write": ", ".join(new)},
            "returns": {name: self.tensor_type(each.shape) for name, each in returns.items()},
            "dtype_formats": " -> ".join(", ".join(t.dtype for t in side) for side in dtypes),
            "requires": [*self.conditions()],
            "as_python": True,
        }
        entries["class"] = entries["class"] and {"disable": True}
        given = {key: value for key, value in entries.items() if value}
        head = yaml.safe_dump({name: given}, sort_keys=False, allow_unicode=True, width=math.inf)
        return name, f"{head}  formula: |\n{textwrap.indent(formula.value, '    ')}", formula.places


def _passed(name: str, kind: Kind) -> str:
    """What the function gets for an argument of the op."""
    if isinstance(kind, Constant):
        return kind.text
    if isinstance(kind, Tensor):
        return f"{_CONVERSIONS[kind.dtype[0]]}({name})" if kind.is_number else name
    if kind.length is None:
        return name
    return f"({''.join(f'{name}[{at}], ' for at in range(kind.length))})"


def _leaves(result: Result) -> Iterator[NewArray | str]:
    if isinstance(result, Several):
        yield from (leaf for item in result.items for leaf in _leaves(item))
    elif result:
        yield result


def fitted(
    request: Request, values: Mapping[str, object], groups: Any, known: Sequence[Choice]
) -> tuple[Spec, Sequence[Choice]]:
    """The spec, and the things that it takes as they are in this call. They may be `known`."""
    axes = (each for each in known if not isinstance(each, str))
    request = replace(request, equal=[each for each in axes if are_equal([*values.values()], each)])
    names = [each for each in known if isinstance(each, str)]
    spec, fixed = _with_fewest_fixed(request, values, groups, names if known else None)
    return spec, [*fixed, *spec.likely_equal]


def _with_fewest_fixed(
    request: Request, values: Mapping[str, object], groups: Any, known: Sequence[str] | None
) -> tuple[Spec, Sequence[str]]:
    def attempt(fixed: Sequence[str]) -> Spec:
        kinds = dict(request.kinds)
        for name in filter(None, fixed):
            kinds[name] = Constant(
                getattr(kinds[name], "type", ""), str(constant_text(values[name]))
            )
        return Spec(replace(request, kinds=kinds, groups=groups if "" in fixed else ()))

    if known is not None:
        return attempt(known), known
    fixed = [
        n for n, k in request.kinds.items() if isinstance(k, Attribute) and constant_text(values[n])
    ]
    try:
        return attempt([]), []
    except TypeError as error:
        general = error
    try:
        spec = attempt(fixed := [*fixed, *[""] * (not request.signature)])
    except TypeError as error:
        # Fixed values can bring errors of their own, which tell less.
        raise error if "known" in str(general) else general from None
    for name in [*fixed]:
        if rest := [each for each in fixed if each != name]:
            try:
                spec, fixed = attempt(rest), rest
            except TypeError:
                continue
    return spec, fixed
