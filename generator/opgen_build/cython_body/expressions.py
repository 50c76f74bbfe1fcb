"""Types and translates the expressions of a body."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .. import limits
from ..spec import code
from . import arithmetic, subscripts
from .arithmetic import EXACT, FLOAT, LOW_BITS, converted
from .c_types import (
    BOOL,
    DOUBLE,
    INT,
    PENDING,
    UNKNOWN,
    Function,
    Number,
    Origin,
    Pointer,
    Struct,
    Type,
    View,
)
from .declarations import c_library
from .flow import is_own_scope
from .names import Names
from .places import copied, mark
from .syntax import Syntax
from .values import BodyError, Use, Value, plain

SIGNS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<",
    ast.RShift: ">>", ast.MatMult: "@", ast.USub: "-", ast.UAdd: "+", ast.Invert: "~",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
    ast.And: "and", ast.Or: "or",
}  # fmt: skip
_CONSTANTS = {"inf": "(<double>INFINITY)", "nan": "(<double>NAN)"}
_BUILT_INS = ("abs", "round", "int", "float", "bool", "len", "min", "max")
_LONGEST_CODE = 100 * limits.CODE_CHARACTERS  # nested slices are written twice at each level
_LONGEST_QUOTE = 60  # characters of the body, in an error at run time


@dataclass(frozen=True)
class Surroundings:
    """What a body gets from its op."""

    spellings: Mapping[str, str]  # the C type for `T`
    results: Collection[str]  # the names of the arrays that the caller gets back
    finish: str  # the statement that `return` stands for
    indices: subscripts.Indices
    unreadable: Mapping[str, str]  # the types of the attributes that C cannot hold
    # Gives the name of a parameter with a test's outcome, if Python must make the test.
    test_in_python: Callable[[ast.Compare], str | None]


def c_string(text: str) -> str:
    return repr(text.encode(errors="backslashreplace"))


class Expressions:
    def __init__(self, syntax: Syntax, names: Names, around: Surroundings) -> None:
        self.syntax, self.names, self.around = syntax, names, around
        self.slow_steps = 0  # counts calls of the author's C, and copies of slices

    @contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        try:
            yield
        except BodyError as error:
            raise self.syntax.fault(node, error.message, error.hint) from None

    def place(self, node: ast.AST) -> str:
        words = " ".join(self.syntax.source(node)[: 10 * _LONGEST_QUOTE].split())
        return c_string(words if len(words) <= _LONGEST_QUOTE else words[:_LONGEST_QUOTE] + "...")

    def copy(self, start: int, end: int) -> str:
        return copied(self.syntax.text.value, start, end, self.around.spellings)

    def spliced(self, node: ast.AST) -> str:
        """The node's source as written, with only the expressions inside it translated."""
        done, end = self.syntax.spans[node]
        parts = [p.value if isinstance(p, ast.keyword) else p for p in ast.iter_child_nodes(node)]
        pieces: list[str] = []
        for part in sorted((p for p in parts if isinstance(p, ast.expr)), key=self.syntax.start):
            pieces += self.copy(done, self.syntax.start(part)), self.value(part).write(EXACT)
            done = self.syntax.spans[part][1]
        return "".join([*pieces, self.copy(done, end)])

    def value(self, node: ast.expr) -> Value:
        with self.at(node):
            found = self.unmarked(node)

        def write(use: Use) -> str:
            with self.at(node):
                written = found.write(use)
            if len(written) > _LONGEST_CODE:
                raise code.too_deep(self.syntax.text, self.syntax.start(node))
            return mark(self.syntax.start(node)) + written

        return replace(found, write=write)

    def condition(self, node: ast.expr) -> str:
        if isinstance(node, ast.BoolOp):  # only the truth of its operands counts
            return "(" + f" {SIGNS[type(node.op)]} ".join(map(self.condition, node.values)) + ")"
        return self.value(node).write(EXACT)

    def unmarked(self, node: ast.expr) -> Value:
        syntax, start = self.syntax, self.syntax.start(node)
        match node:
            case ast.Constant():
                return self.literal(node)
            case ast.Name():
                return self.name(node)
            case ast.UnaryOp(_, operand) if start in syntax.casts:
                return self.cast(syntax.casts[start], self.value(operand))
            case ast.UnaryOp(_, operand) if start in syntax.addresses:
                return self.address(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return plain(BOOL, f"(not {self.condition(operand)})")
            case ast.UnaryOp(op, operand):
                sign, value = SIGNS[type(op)], self.value(operand)
                if isinstance(value.type, Number):
                    return arithmetic.unary(sign, value, self.place(node))
                return plain(_untyped(value), f"({sign}{value.write(EXACT)})")
            case ast.BinOp(left, op, right):
                return self.binary(node, self.value(left), op, right)
            case ast.BoolOp(op, operands):
                found, write = arithmetic.alternatives([*map(self.value, operands)])
                return Value(found, lambda _: f"({f' {SIGNS[type(op)]} '.join(write(EXACT))})")
            case ast.IfExp(test, yes, no):
                found, write = arithmetic.alternatives([self.value(yes), self.value(no)])
                between = f" if {self.condition(test)} else "
                return Value(found, lambda use: f"({between.join(write(use))})")
            case ast.Compare():
                return plain(BOOL, self.around.test_in_python(node) or self.comparison(node))
            case ast.Subscript():
                return self.subscript(node)
            case ast.Attribute(owner, member):
                return self.attribute(self.value(owner), member)
            case ast.Call():
                return self.call(node)
            case ast.NamedExpr(ast.Name(name), assigned):
                value = self.value(assigned)
                target, _ = self.names.target(name, None, value)
                stored = converted(value, target.type, self.place(node), EXACT)
                return plain(target.type, f"({name} := {stored})")
        is_copied = is_own_scope(node)
        return plain(UNKNOWN, self.copy(*syntax.spans[node]) if is_copied else self.spliced(node))

    def literal(self, node: ast.Constant) -> Value:
        written = self.syntax.source(node)
        if suffix := self.syntax.suffixes.get(self.syntax.start(node)):
            return plain(Number("u" if "U" in suffix else "i", 64, Origin.DECLARED), written)
        if type(node.value) is int:
            return arithmetic.constant(node.value)
        if written.startswith("c"):
            return plain(Number("i", 8, Origin.DECLARED), written)
        types: dict[type, Type] = {bool: BOOL, float: DOUBLE, complex: Number("c", 64)}
        return plain(types.get(type(node.value), UNKNOWN), f"({written})")

    def name(self, node: ast.Name) -> Value:
        name = node.id
        if name in self.around.unreadable:
            hint = f'only tests such as `{name} == "text"` or `{name} is None` work here'
            what = f"the {self.around.unreadable[name]} attribute '{name}'"
            raise BodyError(f"a cython body cannot read {what}", hint)
        if name in self.names:
            return self.names.read(node)
        if name in _CONSTANTS and not self.is_authors(name):
            return plain(DOUBLE, _CONSTANTS[name])
        return plain(self.c_value(name), self.around.spellings.get(name, name))

    def is_authors(self, name: str) -> bool:
        return name in self.names or name in self.names.outside.values

    def c_value(self, name: str) -> Type:
        return self.names.outside.values.get(name) or c_library().values.get(name, UNKNOWN)

    def cast(self, span: tuple[int, int], operand: Value) -> Value:
        found = self.names.outside.type_of(self.syntax.text.value[slice(*span)])
        use = EXACT
        if isinstance(found, Number) and found.kind != "b":
            use = LOW_BITS if found.is_whole else FLOAT
        return plain(found, f"(<{self.copy(*span)}>{operand.write(use)})")

    def address(self, node: ast.expr) -> Value:
        if isinstance(node, ast.Subscript):
            value = self.subscript(node, may_be_end=True)
        else:
            value = self.value(node)
        found = PENDING if value.type is PENDING else Pointer(value.type)
        return plain(found, f"(&{value.write(EXACT)})")

    def binary(self, node: ast.AST, a: Value, op: ast.operator, right: ast.expr) -> Value:
        sign, b = SIGNS[type(op)], self.value(right)
        if isinstance(a.type, Number) and isinstance(b.type, Number) and sign != "@":
            has_minus = isinstance(right, ast.UnaryOp) and isinstance(right.op, ast.USub)
            return arithmetic.binary(sign, a, b, self.place(node), has_minus and b.constant is None)
        found = _untyped(a, b)
        pointers = [side.type for side in (a, b) if isinstance(side.type, Pointer)]
        if pointers and found is not PENDING:
            found = Pointer(pointers[0].item) if len(pointers) == 1 else INT
        return plain(found, f"({a.write(EXACT)} {sign} {b.write(EXACT)})")

    def comparison(self, node: ast.Compare) -> str:
        signs, last = [SIGNS[type(op)] for op in node.ops], node.comparators[-1]
        if signs in (["in"], ["not in"]) and isinstance(last, ast.Tuple | ast.List | ast.Set):
            left, *items = arithmetic.comparable([*map(self.value, [node.left, *last.elts])])
            return f"({left} {signs[0]} ({''.join(f'{item}, ' for item in items)}))"
        first, *rest = arithmetic.comparable([*map(self.value, [node.left, *node.comparators])])
        return f"({first}{''.join(f' {s} {r}' for s, r in zip(signs, rest, strict=True))})"

    def whole_number(self, node: ast.expr, what: str) -> Value:
        value = self.value(node)
        if isinstance(value.type, Number) and not value.type.is_whole:
            hint = "divide with //, or truncate it with int(...)"
            raise self.syntax.fault(node, f"{what} must be an integer, and this is a float", hint)
        return value

    def subscript(self, node: ast.Subscript, may_be_end: bool = False) -> Value:
        base = self.value(node.value)
        keys = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if not isinstance(base.type, View | Pointer):
            is_bare = isinstance(node.slice, ast.Tuple | ast.Slice)
            key = self.spliced(node.slice) if is_bare else self.value(node.slice).write(EXACT)
            return plain(_untyped(base), f"{base.write(EXACT)}[{key}]")
        checks = subscripts.Checks(self.around.indices, may_be_end, self.place(node))
        return subscripts.subscript(base, [*map(self.key, keys)], checks)

    def key(self, node: ast.expr) -> subscripts.Key:
        match node:
            case ast.Constant(None):
                return None
            case ast.Constant(value) if value is ...:
                return ...
            case ast.Slice():
                parts = node.lower, node.upper, node.step
                bounds = (p and self.whole_number(p, "a slice's bound").write(EXACT) for p in parts)
                return slice(*bounds)
        return self.whole_number(node, "an index")

    def attribute(self, owner: Value, member: str) -> Value:
        found: Type = _untyped(owner)
        match owner.type, member:
            case View(_, sizes), "shape" | "strides":
                found = Pointer(INT, str(len(sizes)))
            case View(item, sizes, is_const), "T":
                found = View(item, sizes[::-1], is_const)
            case Number("c", bits), "real" | "imag":
                found = Number("f", bits)
            case Number("c") as number, "conjugate":
                found = Function(number, ())
            case Struct(fields) | Pointer(Struct(fields)), _:
                found = fields.get(member, UNKNOWN)
        return plain(found, f"{owner.write(EXACT)}.{member}")

    def call(self, node: ast.Call) -> Value:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name == "sizeof":
            return plain(Number("u", 64, Origin.DECLARED), self.copy(*self.syntax.spans[node]))
        if name == "fail":
            raise BodyError("fail() is a statement", "give it a line of its own, under an `if`")
        if name in _BUILT_INS and not self.is_authors(name) and not node.keywords:
            return self.built_in(name, node)
        is_library = name in c_library().values and not self.is_authors(name)
        function = plain(self.c_value(name), name) if is_library else self.value(node.func)
        self.slow_steps += not is_library and bool(name)
        if node.keywords or not isinstance(function.type, Function):
            known = function.type.result if isinstance(function.type, Function) else None
            return plain(known or _untyped(function), self.spliced(node))
        parameters = [*function.type.parameters, *[UNKNOWN] * len(node.args)]
        pairs = zip(node.args, parameters, strict=False)
        written = f"{function.write(EXACT)}({', '.join(self.passed(*pair) for pair in pairs)})"
        if isinstance(function.type.result, Number) and function.type.result.kind == "b":
            return plain(BOOL, f"({written} != 0)")  # in C, any nonzero number is true
        return plain(function.type.result, written)

    def passed(self, node: ast.expr, target: Type) -> str:
        """The code for a value that goes to something of a declared type."""
        match node, target:
            case ast.Constant(str(text)), Pointer():  # Cython takes only ASCII as a C string
                return c_string(text)
            case ast.List(items), Pointer(item):
                return f"[{', '.join(self.passed(each, item) for each in items)}]"
        return converted(self.value(node), target, self.place(node))

    def built_in(self, name: str, node: ast.Call) -> Value:
        nodes: Sequence[ast.expr] = node.args
        if (
            name in ("min", "max")
            and len(nodes) == 1
            and isinstance(nodes[0], ast.Tuple | ast.List)
        ):
            nodes = nodes[0].elts
        args = [*map(self.value, nodes)]
        if name in ("min", "max") and len(args) > 1 and _untyped(*args) is not PENDING:
            return arithmetic.extreme(name, args)
        if name == "round" and len(args) == 2:
            raise BodyError("round() takes one argument here", "write round(x * 100) / 100")
        if len(args) == 1 and isinstance(number := args[0].type, Number):
            value = args[0]
            match name, number.kind:
                case "abs", _:
                    return arithmetic.magnitude(value)
                case "float", kind if kind != "c":
                    return plain(DOUBLE, value.cast(DOUBLE, FLOAT))
                case "bool", _:
                    return plain(BOOL, f"({value.write(EXACT)} != 0)")
                case "round", "f":
                    return plain(DOUBLE, f"_og_round({value.write(FLOAT)})")
                case "int", "f":
                    return plain(INT, f"_og_int({value.write(FLOAT)}, {self.place(node)})")
                case "int" | "round", kind if kind != "c":
                    found = replace(INT, bits=128) if number.is_wide else INT
                    return plain(found, value.cast(found, EXACT))
        found_type = INT if name == "len" else _untyped(*args)
        return plain(found_type, f"{name}({', '.join(arg.write(EXACT) for arg in args)})")


def _untyped(*operands: Value) -> Type:
    return PENDING if any(operand.type is PENDING for operand in operands) else UNKNOWN
