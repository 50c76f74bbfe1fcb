"""Writes the values of the loop IR in C: as single numbers, or as vectors where lanes differ."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import functions as fn
from ..ir.buffers import Buffer, Role
from ..ir.functions import Function
from ..ir.graph import Level, Node, itemsize
from ..ir.kinds import Kind
from ..ir.statements import Access, Store, access_of
from ..scheduling.lanes import Lanes
from .c_values import c_constant, c_type, definitions, filled_form, form_of, on_vectors

_ON_NUMBERS = {"test": "-", "each": "OG_ONE", "j": ""}


def number_type(dtype: str) -> str:
    return "int" if dtype == "bool" else c_type(dtype)


def _in_memory(dtype: str) -> str:
    return "uint8" if dtype == "bool" else dtype


class LaneValues:
    """The C names and expressions of one kernel.

    A value that rises by a stride is held as that of the first lane.
    """

    def __init__(self) -> None:
        self.lanes = Lanes()
        self.mask = ""  # the variable that says which lanes count, if they have parted ways
        self.scalars: dict[Node, int] = {}  # the values that the caller supplies
        self.math: set[str] = set()  # the lines that define the functions that it calls
        self.widest = 4
        self.used: dict[str, str] = {}  # the C type of each name that the current function reads
        self.declared: set[str] = set()
        self._names: dict[Node | Buffer, str] = {}

    def name(self, item: Node | Buffer, declares: bool = False) -> str:
        if isinstance(item, Node) and item.op is Kind.CONST:
            value = -bool(item.value) if item.type == "bool" else c_constant(item)
            return f"(({number_type(item.type)}){value})"
        letter = "v" if isinstance(item, Node) else "b"
        name = self._names.setdefault(item, f"{letter}{len(self._names)}")
        if declares:
            self.declared.add(name)
        elif name not in self.declared:
            is_array = isinstance(item, Buffer) and (item.rank or item.role is not Role.TEMPORARY)
            self.used[name] = f"{c_type(item.type)} *" if is_array else f"{number_type(item.type)} "
        return name

    def scalar(self, node: Node) -> str:
        member = "real" if node.type_kind == "f" else "whole"
        return f"tile->scalars[{self.scalars.setdefault(node, len(self.scalars))}].{member}"

    def vector_type(self, dtype: str) -> str:
        self.widest = max(self.widest, itemsize(dtype))
        return f"og_{dtype}"

    def splat(self, dtype: str, value: str) -> str:
        self.vector_type(dtype)
        return f"og_splat_{dtype}({value})"

    def stride(self, node: Node) -> str:
        stride = self.lanes.strides.get(node, 0)
        return f"{self.name(node)}_stride" if stride is None else str(stride)

    def lane(self, node: Node, j: str = "j") -> str:
        if node in self.lanes.strides:
            return f"({self.name(node)} + (int64_t){j} * {self.stride(node)})"
        return self.name(node) + f"[{j}]" * (node in self.lanes.varying)

    def vector(self, node: Node) -> str:
        if node in self.lanes.strides:
            steps = f"og_positions(0, OG_LANES) * {self.stride(node)}"
            return f"({self.splat('int64', self.name(node))} + {steps})"
        name = self.name(node)
        return name if node in self.lanes.varying else self.splat(node.type, name)

    @property
    def active(self) -> str:
        return self.mask or "og_active(lanes)"

    def let(self, node: Node) -> list[str]:
        lanes = self.lanes
        if node in lanes.varying:
            value, kind = self.on_vectors(node), self.vector_type(node.type)
        else:
            value = self.on_numbers(node, [self.name(a) for a in node.args if a.level > Level.HOST])
            kind = number_type(node.type)
        lines = [f"const {kind} {self.name(node, declares=True)} = {value};"]
        if lanes.strides.get(node, 0) is None:
            is_scaled = node.op is fn.MULTIPLY
            parts = [
                self.stride(a) if lanes.differs(a) or not is_scaled else self.name(a)
                for a in node.args
            ]
            stride = self.on_numbers(node, [f"({part})" for part in parts])
            lines.append(f"const int64_t {self.stride(node)} = {stride};")
        return lines

    def on_numbers(self, node: Node, args: Sequence[str]) -> str:
        if access := access_of(node):
            element = f"{self.name(node.buffer)}[{args[0]}]"
            element = f"-({element} != 0)" if node.type == "bool" else element
            guard = f"og_within({args[0]}, {args[1]})"
            return element if access.is_proved else f"{guard} ? {element} : 0"
        match node.op:
            case Kind.READ:
                return self.name(node.buffer)
            case Kind.SLICES:
                return "tile->rows"
            case Kind.UNIFORM:
                return f"-({self.scalar(node)} != 0)" if node.type == "bool" else self.scalar(node)
            case Kind.WHERE:
                return f"{args[0]} ? {args[1]} : {args[2]}"
            case Kind.NARROW:
                return f"og_round_{node.value}({args[0]})"
            case Kind.CAST if node.type == "bool":
                return f"-({args[0]} != 0)"
            case Kind.CAST if node.args[0].type == "bool":
                return f"-{args[0]}"
            case Kind.CAST:
                is_cut = node.args[0].type_kind == "f" != node.type_kind
                return f"og_truncate({args[0]})" if is_cut else args[0]
        assert isinstance(node.op, Function)
        if not (form := form_of(node)).lower().startswith("og_"):
            return filled_form(node, form, args, _ON_NUMBERS)
        if node.op.scalar:
            return filled_form(node, node.op.scalar, args, _ON_NUMBERS)
        # It is computed in a vector, so that a value has the same bits in any loop.
        self.math |= definitions([node])
        return f"{on_vectors(node, [self.splat(node.type, arg) for arg in args])}[0]"

    def on_vectors(self, node: Node) -> str:
        if access := access_of(node):
            loaded = self.load(access)
            return f"OG_TEST({loaded} != 0)" if node.type == "bool" else loaded
        if node.op is Kind.READ:
            return self.name(node.buffer)
        if node.type != "int64" and self.lanes.varying.isdisjoint(node.args):
            # Indices stay out of vectors, where their 64 bits would halve the lanes of float32.
            each = self.on_numbers(node, [*map(self.lane, node.args)])
            return f"OG_LANEWISE({node.type}, {each})"
        self.math |= definitions([node])
        return on_vectors(node, [*map(self.vector, node.args)])

    def place(self, access: Access) -> tuple[str, str, str]:
        """The type that an access has in memory, its array, and the step between lanes' slices."""
        dtype, name = _in_memory(access.buffer.type), self.name(access.buffer)
        self.vector_type(dtype)
        self.math.add(f"OG_ACCESS({dtype}, {c_type(dtype)})")
        if access.offset in self.lanes.varying:
            self.math.add(f"OG_SCATTERED({dtype}, {c_type(dtype)})")
        return dtype, name, f"{name}_step" if self.lanes.has_own(access.buffer) else "0"

    def load(self, access: Access) -> str:
        dtype, data, step = self.place(access)
        offset = self.name(access.offset)
        size = self.name(access.size)
        if access.offset in self.lanes.varying:
            return f"og_gather_{dtype}({data}, {step}, {offset}, {size}, lanes)"
        stride = self.stride(access.offset)
        if access.is_proved and not self.mask:  # a proof may rest on the condition of a branch
            return f"og_strided_{dtype}({data} + {offset}, {stride} + {step}, lanes)"
        return f"og_guarded_{dtype}({data}, {step}, {offset}, {stride}, {size}, lanes)"

    def store(self, statement: Store) -> str:
        buffer, access, lanes = statement.buffer, access_of(statement), self.lanes
        if not access:
            name = self.name(buffer)
            if buffer not in lanes.variables:
                return f"{name} = {self.name(statement.value)};"
            value = self.vector(statement.value)
            if self.mask:
                value = f"og_where_{buffer.type}({self.mask}, {value}, {name})"
            return f"{name} = {value};"
        offset, size = self.name(access.offset), self.name(access.size)
        if not lanes.strides:
            sign = "-" * (buffer.type == "bool")
            line = f"{self.name(buffer)}[{offset}] = {sign}{self.name(statement.value)};"
            return line if access.is_proved else f"if (og_within({offset}, {size})) {line}"
        (dtype, data, step), value = self.place(access), self.vector(statement.value)
        value = f"OG_CAST(uint8, -{value})" if buffer.type == "bool" else value
        if access.offset in lanes.varying:
            return f"og_scatter_{dtype}({data}, {step}, {offset}, {size}, {value}, {self.active});"
        stride = self.stride(access.offset)
        if access.is_proved and not self.mask:
            return f"og_put_{dtype}({data} + {offset}, {stride} + {step}, {value}, lanes);"
        place = f"{data}, {step}, {offset}, {stride}, {size}"
        return f"og_put_where_{dtype}({place}, {value}, {self.active});"
