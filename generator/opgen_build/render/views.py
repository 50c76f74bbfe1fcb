"""An op as the templates see it: its generated names, and its declarations as Python text."""

from __future__ import annotations

import builtins
import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..analysis.cython_body import CythonVariant
from ..analysis.formula_variants import FormulaVariant
from ..analysis.helpers import in_import_order
from ..analysis.package import Op, Package
from ..formula.back_ends.numpy_code import PythonFunction
from ..python_text import as_tuple, literal, unused
from ..spec.model import Argument, Declared, Return
from .signatures import Signatures, default_text

_ATTRIBUTE_COLUMNS = {"bool": "bool", "int": "int64", "float": "float64"}


@dataclass(frozen=True)
class VariantSet:
    """Formula variants, with one definition for each distinct Python function."""

    functions: dict[PythonFunction, str]
    array_forms: dict[PythonFunction, str]  # more of them, which a package loads on first use
    declarations: list[list[str]]  # the arguments of each rt.Variant


class OpView:
    def __init__(
        self, op: Op, name: str, native: bool, functions: Collection[str], classes: Collection[str]
    ) -> None:
        self.op, self.spec, self.name, self.native = op, op.spec, name, native
        self.function = Signatures(op.spec, functions)
        self.held = [arg for arg in op.spec.args if arg.prim_init]
        self.passed = [arg for arg in op.spec.args if not arg.prim_init]
        self.method = Signatures(op.spec, {*classes, *(arg.name for arg in self.held)})
        self.source = op.spec.location.source.label

    def symbol(self, variant: FormulaVariant | CythonVariant) -> str:
        """Names a native kernel after its content, so that a stale binary cannot pass for it."""
        if isinstance(variant, CythonVariant):
            content = repr((variant.function, [e.declarations.value for e in self.spec.externs]))
        else:
            content = repr(variant.native and variant.native.content)
        stem = self.name.encode("ascii", "ignore").decode().strip("_")
        return f"k_{stem}_{hashlib.sha256((self.name + content).encode()).hexdigest()[:10]}"

    def variant_set(self, variants: Sequence[FormulaVariant], prefix: str = "") -> VariantSet:
        functions, forms = dict[PythonFunction, str](), dict[PythonFunction, str]()

        def named(
            function: PythonFunction, kind: str, among: dict[PythonFunction, str] = functions
        ) -> str:
            return among.setdefault(function, f"{prefix}{kind}{len(among)}_{self.name}")

        declarations = []
        for variant in variants:
            parts = [f"rows={variant.formats}", f"real={literal(variant.real)}"]
            parts.append(f"numpy={named(variant.numpy, 'numpy')}")
            if variant.scalars and (self.native or self.op.has_loops):
                parts.append(f"scalars={named(variant.scalars, 'scalars')}")
            if self.native and variant.native:
                parts.append(f"native=_native[{literal(self.symbol(variant))}]")
            arrays = tuple(map(named, variant.arrays, ("scalars", "arrays"), (forms, forms)))
            declarations.append(
                parts
                + _keywords(whole=variant.whole, ranges=variant.ranges, sequences=variant.sequences)
                + _keywords(dtypes=variant.dtypes, shared=variant.shared, arrays=arrays)
                + _keywords(saved=variant.saved)
            )
        return VariantSet(functions, forms, declarations)

    @property
    def arguments(self) -> list[str]:
        return [_declaration(arg) for arg in self.spec.args]

    @property
    def returns(self) -> list[str]:
        return [_declaration(ret) for ret in self.spec.returns]

    @property
    def dtype_formats(self) -> Iterable[tuple[str, ...]]:
        for each in self.spec.formats:
            dtypes = iter(each.dtypes)
            yield tuple(
                next(dtypes) if entry.type.is_tensor else _column(entry)
                for entry in (*self.spec.args, *self.spec.returns)
            )

    @property
    def options(self) -> list[str]:
        spec = self.spec
        return _keywords(
            along=spec.along and spec.along.value,
            dtype_groups=spec.dtype_groups,
            view=spec.view,
            labels=dict(spec.labels),
            metadata=dict(spec.metadata),
            examples=tuple(example.value.strip() for example in spec.examples),
        )

    @property
    def grad_parameters(self) -> list[str]:
        assert self.op.written_grad is not None
        returns = (ret.name for ret in self.spec.returns)
        return ["_wanted", *self.spec.parameters, *returns, *self.op.written_grad.cotangents]

    @property
    def argument_names(self) -> list[str]:
        return [arg.name for arg in self.spec.args]

    @property
    def method_arguments(self) -> list[str]:
        return [f"self.{arg.name}" if arg.prim_init else arg.name for arg in self.spec.args]

    @property
    def results(self) -> list[str]:
        spelled = []
        for rule in self.op.results:
            parts = {
                "core": rule.core and as_tuple(rule.core),
                "shape": rule.shape and rule.shape.text,
                "dtype": rule.dtype and rule.dtype.text,
            }
            given = (f"{name}=lambda: {text}" for name, text in parts.items() if text)
            spelled.append(f"rt.Result({', '.join(given)})")
        return spelled

    @property
    def rule_imports(self) -> list[str]:
        parts = (part for rule in self.op.results for part in (rule.shape, rule.dtype) if part)
        return in_import_order(statement for part in parts for statement in part.imports)

    @property
    def has_grad_rule(self) -> bool:
        op = self.op
        return bool(op.row_grad or op.loop_grad or op.written_grad or op.is_grad_deferred)

    @property
    def formula_class(self) -> str:
        return "LoopFormula" if self.op.has_loops else "Formula"

    @cached_property
    def formula(self) -> VariantSet:
        return self.variant_set(self.op.formula)

    @cached_property
    def derivatives(self) -> dict[str, VariantSet]:
        """The kernels for the derivatives of a formula with loops."""
        kernels = self.op.loop_grad.kernels if self.op.loop_grad else {}
        return {name: self.variant_set(variants, f"{name}_") for name, variants in kernels.items()}

    @property
    def loop_grad_options(self) -> list[str]:
        grad = self.op.loop_grad
        assert grad is not None
        return _keywords(
            missing=dict(grad.missing),
            without=tuple(sorted(grad.without)),
            is_written=grad.is_written,
            calls_written=grad.calls_written,
            unread={name: tuple(sorted(each)) for name, each in grad.unread.items() if each},
        )

    @property
    def sequences(self) -> dict[str, str]:
        assert self.op.cython is not None
        return {parameter.name: parameter.type for parameter in self.op.cython.sequences}


def _column(entry: Declared) -> str:
    return _ATTRIBUTE_COLUMNS.get(str(entry.type), str(entry.type))


def _keywords(**values: object) -> list[str]:
    return [f"{name}={literal(value)}" for name, value in values.items() if value]


def _declaration(entry: Argument | Return) -> str:
    parts = [literal(entry.name), literal(str(entry.type))]
    if entry.type.dims is not None:
        parts.append(f"dims={literal(tuple(dim.value for dim in entry.type.dims))}")
    if isinstance(entry, Return):
        return f"rt.Return({', '.join(parts + _keywords(inplace=entry.inplace))})"
    parts += [f"default={default_text(entry)}"] if entry.default else []
    parts += _keywords(
        prim_init=entry.prim_init,
        type_cast=entry.type_cast,
        handler=entry.handler,
        written=entry.written,
    )
    return f"rt.Arg({', '.join(parts)})"


class PackageView:
    def __init__(self, package: Package) -> None:
        self.package, self.name, self.native = package, package.name, package.native
        hidden = {name for op in package.ops for name in (op.spec.name, op.spec.function.name)}
        classes = {op.spec.primitive.name for op in package.ops}.intersection(dir(builtins))
        taken = {op.spec.name for op in package.ops}
        self.ops: list[OpView] = []
        self.written: list[OpView] = []
        for op in package.ops:
            name = unused(op.spec.name.replace(".", "_"), taken) if op.derived else op.spec.name
            taken.add(name)
            self.ops.append(OpView(op, name, package.native, hidden, classes))
            self.written += [] if op.derived else self.ops[-1:]
        self.names = {view.spec.name: view.name for view in self.ops}
        self.primitives = [view for view in self.written if view.spec.primitive.public]

    @cached_property
    def exports(self) -> dict[str, list[str]]:
        """What `__init__` imports, by module, in the order that linters want."""
        specs = [view.spec for view in self.written]
        names = {
            ".functions": [spec.function.name for spec in specs if spec.function.public],
            ".primitives": [spec.primitive.name for spec in specs if spec.primitive.public],
        }
        return {
            module: sorted(found, key=lambda name: _import_order(name, str.lower))
            for module, found in names.items()
            if found
        }

    @cached_property
    def exported(self) -> list[str]:
        names = (name for found in self.exports.values() for name in found)
        return sorted(names, key=lambda name: _import_order(name, str))

    @cached_property
    def has_binary(self) -> bool:
        return self.native and any(view.spec.is_native for view in self.ops)

    @cached_property
    def has_native_loop_grads(self) -> bool:
        return self.native and any(v.op.loop_grad and v.spec.compiled_orders for v in self.ops)

    @cached_property
    def has_loops(self) -> bool:
        return any(view.op.has_loops for view in self.ops)

    @cached_property
    def has_deferred_grads(self) -> bool:
        return any(view.op.is_grad_deferred for view in self.ops)

    @cached_property
    def has_imports(self) -> bool:
        """Whether a spec names a module from outside the package, which may have no types."""
        statements = [view.op.vmap_import for view in self.ops]
        statements += [s for view in self.ops for part in view.op.authored() for s in part.imports]
        return any(statement.startswith("import ") for statement in statements)

    @cached_property
    def aliases(self) -> list[OpView]:
        """Ops that bodies call by the op's name, where its function has another."""
        called = {name for view in self.ops for part in view.op.authored() for name in part.ops}
        called -= {view.spec.function.name for view in self.written}
        return [view for view in self.written if view.spec.name in called]

    @cached_property
    def origin(self) -> str:
        labels = sorted({view.source for view in self.ops})
        return ", ".join(labels) if 0 < len(labels) <= 3 else "YAML specs"


def _import_order(name: str, fold: Callable[[str], str]) -> tuple[int, list[str]]:
    """A sort key for imports: constants, classes, then the rest, with digits as numbers."""
    kind = 0 if len(name) > 1 and name.isupper() else 1 if name[0].isupper() else 2
    return kind, [
        re.sub(r"\d+", lambda digits: digits[0].zfill(9), text) for text in (fold(name), name)
    ]
