"""Writes the values of the loop IR in C: as single numbers, or as vectors where lanes differ."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from math import inf

from ...ir import functions as fn
from ...ir.bounds import Bounds
from ...ir.buffers import Buffer, Role
from ...ir.functions import COMPARISONS, Function
from ...ir.graph import Level, Node, Operation, itemsize, joined_by
from ...ir.kinds import Kind
from ...ir.sizes import is_known
from ...ir.statements import Access, Panel, access_of, product_in
from ...scheduling.costs import picks_floats_by_data, tests_data
from ...scheduling.lanes import Lanes
from ..c_values import c_constant, c_type, definitions, filled_form, form_of, on_vectors
from .c_copies import Axes, Work, declared, subscripts

_ON_NUMBERS = {"test": "-", "each": "OG_ONE", "j": ""}
_AS_TESTS: dict[Operation, str] = {
    fn.LOGICAL_AND: "({} & {})",
    fn.LOGICAL_OR: "({} | {})",
    fn.LOGICAL_NOT: "!{}",
}
_SMALL_STRIDE = 2**20


def number_type(dtype: str) -> str:
    return "int" if dtype == "bool" else c_type(dtype)


def in_memory(dtype: str) -> str:
    return "uint8" if dtype == "bool" else dtype


def transposing_lines(dtype: str) -> list[str]:
    """What a kernel needs to turn elements into lines, and last what a package needs just once."""
    kinds = "ACCESS", "ADDING", "TRANSPOSED", "TRANSPOSING"
    return [f"OG_{kind}({dtype}, {c_type(dtype)})" for kind in kinds]


def _wraps_an_index(choice: Node) -> bool:
    """Whether it is `i + n if i < 0 else i`. A jump that is never taken beats a choice."""
    test, wrapped, plain = choice.args
    is_negative = test.op is fn.LESS and test.args[0] is plain and is_known(test.args[1], 0)
    return is_negative and plain.type == "int64" and wrapped.op is fn.ADD


def _unless_nan(node: Node) -> Node | None:
    """The `b` of Python's `max(a, b)`, which is `maximum(-inf if isnan(b) else b, a)` here."""
    if (choice := node.args[0]).op is not Kind.WHERE:
        return None
    test, never, own = choice.args
    is_nan = test.op is fn.NOT_EQUAL and test.args == (own, own)
    loses = never.op is Kind.CONST and never.value == (-inf if node.op is fn.MAXIMUM else inf)
    return own if is_nan and loses else None


class LaneValues:
    """The C names and expressions of one kernel.

    A value that rises by a stride is held as that of the first lane.
    """

    def __init__(self, bounds: Bounds, is_derivative: bool) -> None:
        self.bounds, self.lanes = bounds, Lanes()
        self.mask = ""  # the variable that says which lanes count, if they have parted ways
        self.scalars: dict[Node, int] = {}  # the values that the caller supplies
        self.math: set[str] = set()  # the lines that define the functions that it calls
        self.transposed: set[str] = set()  # the dtypes for which it calls the shared ones
        self.widest, self.is_derivative = 4, is_derivative
        self.used: dict[str, str] = {}  # the C type of each name that the current function reads
        self.declared: dict[str, Axes] = {}  # the names that it has, with their arrays' axes
        self.copies: Axes = ()  # the steps that run side by side here
        self.panels: dict[Panel, str] = {}  # the name of each
        self.windows: dict[Node | Buffer, str] = {}  # as the arguments that lead to each
        self.swept: set[Node | Buffer] = set()  # those whose window holds the current stretch
        self.streams: dict[Buffer, str] = {}  # whether a call streams each result that it may
        self.halves: dict[Buffer, int] = {}  # the slots of the ports that may have 16 bits
        self.as_floats: set[Buffer] = set()  # the arrays for which some code could not allow that
        self.jumps: set[Node] = set()  # the tests of branches and of `break`
        self._names: dict[Node | Buffer, str] = {}

    def stem(self, item: Node | Buffer) -> str:
        letter = "v" if isinstance(item, Node) else "b"
        return self._names.setdefault(item, f"{letter}{len(self._names)}")

    def declare(self, item: Node | Buffer, axes: Axes = ()) -> str:
        self.declared[self.stem(item)] = axes
        return self.stem(item)

    def axes(self, item: Node | Buffer) -> Axes:
        return self.declared.get(self.stem(item), ())

    def use(self, name: str, kind: str) -> str:
        if name not in self.declared:
            self.used[name] = kind
        return name + subscripts(self.declared.get(name, ()))

    def name(self, item: Node | Buffer) -> str:
        if isinstance(item, Node) and item.op is Kind.CONST:
            value = -bool(item.value) if item.type == "bool" else c_constant(item)
            return f"(({number_type(item.type)}){value})"
        if isinstance(item, Buffer) and (item.rank or item.role is not Role.TEMPORARY):
            self.as_floats.add(item)
            return self.pointer(item)
        return self.use(self.stem(item), f"{number_type(item.type)} ")

    def pointer(self, array: Buffer) -> str:
        """Its name, for code that does not count on the size of its elements."""
        return self.use(self.stem(array), f"{c_type(array.type)} *")

    def maybe_half(self, access: Access) -> str:
        """The arguments that lead to an element that may have 16 bits, and to the next ones.

        It is empty for any other array, and where lanes do not lie side by side.
        """
        slot, stride = self.halves.get(access.buffer), self.lanes.strides.get(access.offset, 1)
        if slot is None or stride != 1 or access.offset in self.lanes.varying:
            return ""
        return f"OG_HALF_IN({slot}), {self.pointer(access.buffer)}, {self.name(access.offset)}"

    def transposing(self, dtype: str) -> None:
        self.vector_type(dtype)
        self.transposed.add(dtype)
        self.math.update(transposing_lines(dtype)[:-1])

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
        return (
            f"{self.stem(node)}_stride{subscripts(self.axes(node))}"
            if stride is None
            else str(stride)
        )

    def test(self, node: Node, depth: int = 3) -> str:
        """A single truth value as a test of C. A jump is quicker without the number in between."""
        if node.level > Level.UNIFORM and self.stem(node) in self.declared and depth:
            if node.op in COMPARISONS:
                return filled_form(node, form_of(node), [*map(self.name, node.args)], {"test": ""})
            if form := _AS_TESTS.get(node.op):
                return form.format(*(self.test(arg, depth - 1) for arg in node.args))
        return f"({self.name(node)} != 0)"

    def raises(self, node: Node, depth: int = 3) -> str:
        """The condition of an error, as jumps that are all expected to go one way."""
        is_here = node.level > Level.UNIFORM and self.stem(node) in self.declared
        if depth and is_here and node.op is Kind.WHERE:
            yes, no = (self.raises(side, depth - 1) for side in node.args[1:])
            return f"({self.test(node.args[0])} ? {yes} : {no})"
        if is_here and node.op is fn.LOGICAL_OR:
            parts = joined_by(node, fn.LOGICAL_OR)
            return f"({' || '.join(self.raises(part, depth) for part in parts)})"
        return f"OG_UNLIKELY({self.test(node)})"

    def lane(self, node: Node, j: str = "j") -> str:
        if node in self.lanes.strides:
            return f"({self.name(node)} + (int64_t){j} * {self.stride(node)})"
        return self.name(node) + f"[{j}]" * (node in self.lanes.varying)

    def vector(self, node: Node) -> str:
        if node in self.lanes.strides:
            steps = f"og_positions(0, OG_LANES) * {self.stride(node)}"
            return f"({self.splat('int64', self.name(node))} + {steps})"
        if node.op is fn.NONZERO and node not in self.lanes.varying:
            # Only a comparison of vectors gives the processor a mask that costs nothing to apply.
            return on_vectors(node, [*map(self.vector, node.args)])
        name = self.name(node)
        return name if node in self.lanes.varying else self.splat(node.type, name)

    @property
    def active(self) -> str:
        return self.mask or "og_active(lanes)"

    def let(self, node: Node) -> list[Work]:
        lanes = self.lanes
        if node in lanes.varying:
            value, kind = self.on_vectors(node), self.vector_type(node.type)
        else:
            args = [self.name(arg) for arg in node.args if arg.level > Level.HOST]
            args[:1] = [self.test(node.args[0])] if node.op is Kind.WHERE else args[:1]
            value = self.on_numbers(node, args)
            kind = number_type(node.type)
        axes = tuple(each for each in self.copies if each.lanes.differs(node))
        found = [declared(kind, self.declare(node, axes), axes, value)]
        if lanes.strides.get(node, 0) is None:
            is_scaled = node.op is fn.MULTIPLY
            parts = [
                self.stride(a) if lanes.differs(a) or not is_scaled else self.name(a)
                for a in node.args
            ]
            stride = self.on_numbers(node, [f"({part})" for part in parts])
            found.append(declared("int64_t", f"{self.stem(node)}_stride", axes, stride))
        return found

    def on_numbers(self, node: Node, args: Sequence[str]) -> str:
        if access := access_of(node):
            if (slot := self.halves.get(node.buffer)) is None:
                element = f"{self.name(node.buffer)}[{args[0]}]"
            else:
                element = f"og_one_as(OG_HALF_IN({slot}), {self.pointer(node.buffer)}, {args[0]})"
            element = f"-({element} != 0)" if node.type == "bool" else element
            guard = f"OG_LIKELY(og_within({args[0]}, {args[1]}))"
            return element if access.is_proved else f"{guard} ? {element} : 0"
        match node.op:
            case Kind.READ:
                return self.name(node.buffer)
            case Kind.SLICES:
                return "tile->rows"
            case Kind.UNIFORM:
                return f"-({self.scalar(node)} != 0)" if node.type == "bool" else self.scalar(node)
            case Kind.WHERE if _wraps_an_index(node):
                return f"OG_SELDOM({args[0]}, {args[1]}, {args[2]})"
            case Kind.WHERE if self.is_hard_to_guess(node):
                if node.type == "int64":
                    return f"OG_WITHOUT_JUMP({', '.join(args)})"
                return f"og_choose_{node.type}({self.name(node.args[0])}, {args[1]}, {args[2]})"
            case fn.MAXIMUM | fn.MINIMUM if own := _unless_nan(node):
                beats = ">" if node.op is fn.MAXIMUM else "<"
                return f"{self.name(own)} {beats} {args[1]} ? {self.name(own)} : {args[1]}"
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

    def is_hard_to_guess(self, choice: Node) -> bool:
        """Whether a choice had better be no jump, unless its test has one anyway."""
        if choice.args[0] in self.jumps:
            return False
        if choice.type_kind == "f":  # only a backward pass has its tests early, from a record
            return self.is_derivative and not self.lanes.strides and picks_floats_by_data(choice)
        return choice.type == "int64" and tests_data(choice.args[0])

    def spelled_out(self, node: Node, places: Mapping[Node, str], inside: Container[Node]) -> str:
        """An integer from `inside` a loop, as it will be at some `places` of counters."""
        if node in places or node not in inside:
            return places.get(node) or self.name(node)
        own = () if node.op is Kind.UNIFORM else node.args  # Python computes that one's
        args = [self.spelled_out(arg, places, inside) for arg in own]
        return f"({self.on_numbers(node, args)})"

    def on_vectors(self, node: Node) -> str:
        if access := access_of(node):
            loaded = self.load(node, access)
            return f"OG_TEST({loaded} != 0)" if node.type == "bool" else loaded
        if node.op is Kind.READ:
            return self.name(node.buffer)
        if node.type != "int64" and self.lanes.varying.isdisjoint(node.args):
            # Indices stay out of vectors, where their 64 bits would halve the lanes of float32.
            return self.of_rising(node) or self.lane_by_lane(node)
        self.math |= definitions([node])
        return on_vectors(node, [*map(self.vector, node.args)])

    def lane_by_lane(self, node: Node) -> str:
        each = self.on_numbers(node, [*map(self.lane, node.args)])
        return f"OG_LANEWISE({node.type}, {each})"

    def of_rising(self, node: Node) -> str | None:
        """A comparison or a conversion of indices that rise by small strides."""
        strides = [self.lanes.strides.get(arg, 0) for arg in node.args]
        small = [each for each in strides if each is not None and abs(each) < _SMALL_STRIDE]
        if small != strides:
            return None
        if node.op is Kind.CAST and node.type != "bool":
            self.vector_type(node.type)
            return f"OG_INDEX_AS({node.type}, {self.name(node.args[0])}, {small[0]})"
        if node.op not in COMPARISONS:
            return None
        gap = f"og_clamped_gap({', '.join(map(self.name, node.args))})"
        found = on_vectors(node, [f"OG_RISING({gap}, {small[0] - small[1]})", "0"])
        rising = (arg for arg in node.args if arg in self.lanes.strides)
        tests = [f"og_is_extreme({self.name(arg)})" for arg in rising if self.bounds.may_wrap(arg)]
        if not tests:
            return found
        return f"(OG_UNLIKELY({' || '.join(tests)}) ? {self.lane_by_lane(node)} : {found})"

    def sum_with(self, total: str, term: Node, mask: str = "") -> str:
        """A vector plus a term, in the lanes of a mask. A product is not rounded first."""
        product, masks = product_in(term), [mask] * bool(mask)
        found = f"{total} + {self.vector(term)}"
        if product:
            factors = ", ".join(map(self.vector, product.args))
            found = f"og_multiply_add_{term.type}({factors}, {total})"
            masks += [self.vector(term.args[0])] * (product is not term)
        return f"og_where_{term.type}({' & '.join(masks)}, {found}, {total})" if masks else found

    def flush(self, port: Buffer) -> str:
        """Stores what a port's window holds, if it has one."""
        if port not in self.windows:
            return ""
        place = f"{self.name(port)}, {self.stem(port)}_step"
        return f"og_flush_{in_memory(port.type)}({self.windows[port]}, {place}, lanes); "

    def place(self, access: Access) -> tuple[str, str, str]:
        """The type that an access has in memory, its array, and the step between lanes' slices."""
        dtype, name = in_memory(access.buffer.type), self.name(access.buffer)
        self.vector_type(dtype)
        self.math.add(f"OG_ACCESS({dtype}, {c_type(dtype)})")
        is_own = access.buffer in self.lanes.arrays
        if access.offset in self.lanes.varying or (is_own and self.lanes.differs(access.offset)):
            self.vector_type(access.offset.type)
            self.math.add(f"OG_SCATTERED({dtype}, {c_type(dtype)}, {access.offset.type})")
        step = f"{self.stem(access.buffer)}_step"
        return dtype, name, step if self.lanes.has_own(access.buffer) else "0"

    def own_place(self, access: Access) -> tuple[str, str]:
        """The address of a vector in an array that has one for each element, and its guard."""
        name, offset = self.name(access.buffer), self.name(access.offset)
        guard = "" if access.is_proved else f"og_within({offset}, {self.stem(access.buffer)}_size)"
        return f"{name} + {offset} * OG_LANES", guard

    def among_lanes(self, access: Access) -> str:
        """The arguments of a gather or a scatter in such an array."""
        name, size = self.name(access.buffer), f"{self.stem(access.buffer)}_size"
        return f"{name}, 1, {self.vector(access.offset)} * OG_LANES, {size} * OG_LANES"

    def load(self, read: Node, access: Access) -> str:
        if self.lanes.panels.get(read) in self.panels and not self.mask:
            return self.from_panel(read)
        is_sure = access.is_proved and not self.mask  # a proof may rest on a branch's condition
        if place := self.maybe_half(access):
            size = "" if is_sure else f"{self.name(access.size)}, "
            return f"og_{'load' if is_sure else 'guarded'}_as({place}, {size}lanes)"
        dtype, data, step = self.place(access)
        if access.buffer in self.lanes.arrays:
            if self.lanes.differs(access.offset):
                return f"og_gather_{dtype}_int64({self.among_lanes(access)}, lanes, {is_sure:d})"
            place, guard = self.own_place(access)
            loaded = f"og_load_{dtype}({place}, OG_LANES)"
            return f"({guard} ? {loaded} : og_splat_{dtype}(0))" if guard else loaded
        offset, size = self.name(access.offset), self.name(access.size)
        window = self.windows.get(read) or self.windows.get(access.buffer)
        if read in self.swept:
            return f"og_line_{dtype}({window}, {data}, {step}, {offset})"
        if window and not self.lanes.differs(access.offset):
            how, last = ("seen", f"{size}, lanes") if read in self.windows else ("held", "lanes")
            found = f"og_{how}_{dtype}({window}, {data}, {step}, {offset}, {last})"
            guard = f"og_within({offset}, {size})"
            return found if is_sure else f"({guard} ? {found} : og_splat_{dtype}(0))"
        stride = self.stride(access.offset)
        if access.offset in self.lanes.varying:
            place = f"{data}, {step}, {offset}, {size}"
            found = f"og_gather_{dtype}_{access.offset.type}({place}, lanes, {is_sure:d})"
        elif is_sure:
            found = f"og_strided_{dtype}({data} + {offset}, {stride} + {step}, lanes)"
        else:
            found = f"og_guarded_{dtype}({data}, {step}, {offset}, {stride}, {size}, lanes)"
        return f"({{ {self.flush(access.buffer)}{found}; }})" if window else found

    def in_panel(self, read: Node, places: Mapping[Node, str]) -> tuple[str, str]:
        """A read's panel, and its offset there, with some counters at other `places`."""
        panel = self.lanes.panels[read]
        (lane, *rows), name = panel.counters, self.panels[panel]
        offset = self.name(lane)
        for row in rows:
            pitch = self.use(name + "_pitch", "int64_t ")
            offset += f" + {places.get(row) or self.name(row)} * {pitch}"
        return self.use(name, c_type(read.type) + " *"), offset

    def from_panel(self, read: Node) -> str:
        self.vector_type(read.type)
        return f"og_load_{read.type}({' + '.join(self.in_panel(read, {}))}, lanes)"

    def extreme(self, node: Node, comparison: str) -> str:
        """The largest or the smallest value of an integer among the lanes that count."""
        if not self.lanes.differs(node):
            return self.name(node)
        return f"OG_EXTREME({self.vector(node)}, {self.active}, {comparison})"
