"""NumPy 2's promotion rules, with one floating type for all that names no other."""

from __future__ import annotations

from collections.abc import Sequence

from .functions import REAL
from .graph import (
    PY_OTHER,
    FormulaError,
    Graph,
    Level,
    Node,
    complex_type,
    is_half,
    is_inexact,
    itemsize,
    kind_of,
    part_type,
)
from .kinds import Kind

# Marks on a value that the kernel computes. It is one of Python's numbers, such as a loop's
# variable, or else it is a small integer of NumPy's on some paths and Python's on others.
WEAK, MIXED = "weak", "mixed"


def integer_range(dtype: str) -> tuple[int, int]:
    count = 1 << 8 * itemsize(dtype)
    low = 0 if kind_of(dtype) == "u" else -count // 2
    return low, low + count - 1


def holds(dtype: str, value: int) -> bool:
    low, high = integer_range(dtype)
    return low <= value <= high


def promote_types(types: Sequence[str], real: str) -> str:
    if "c" in map(kind_of, types):
        return complex_type(promote_types([*map(part_type, types)], real))
    widest = {
        kind: max((itemsize(dtype) for dtype in types if kind_of(dtype) == kind), default=0)
        for kind in "fiu"
    }
    if widest["f"]:  # it is `real`, unless a formula names another dtype
        floats, whole = {t for t in types if kind_of(t) == "f"}, max(widest["i"], widest["u"])
        if len(floats) == 1 and whole <= 1:
            return floats.pop()
        return f"float{8 * max(widest['f'], 4 if whole <= 2 else itemsize(real))}"
    if widest["i"] and widest["u"] == 8:
        return real
    if widest["i"]:
        return f"int{8 * max(widest['i'], 2 * widest['u'])}"
    return f"uint{8 * widest['u']}" if widest["u"] else "bool"


def common_type(graph: Graph, operands: Sequence[Node]) -> str:
    strong = promote_types([node.type for node in operands if node.level > Level.HOST], graph.real)
    weak = {node.type_kind for node in operands if node.level == Level.HOST}
    if "f" in weak and not is_inexact(strong):
        return graph.real
    return "int64" if "i" in weak and strong == "bool" else strong


def float_type(graph: Graph, operands: Sequence[Node]) -> str:
    """The type in which a function of floats takes these operands."""
    dtype = common_type(graph, operands)
    return dtype if is_inexact(dtype) else graph.real


def marked(graph: Graph, node: Node, mark: str) -> Node:
    """A mark is a cast to the node's own type, which only the front end heeds. A cast drops it."""
    if not mark or node.level == Level.HOST:
        return node
    return graph.node(Kind.CAST, (unmarked(node),), node.type, value=mark)


def mark_of(node: Node) -> str:
    if node.level == Level.HOST:
        return WEAK
    return node.value if node.op is Kind.CAST and isinstance(node.value, str) else ""


def is_weak(node: Node) -> bool:
    return mark_of(node) == WEAK


def unmarked(node: Node) -> Node:
    return node.args[0] if node.op is Kind.CAST and mark_of(node) else node


def cast(graph: Graph, node: Node, dtype: str) -> Node:
    node = unmarked(node)
    if node.type == dtype:
        return node
    if node.type == PY_OTHER and dtype != "bool":
        hint = "compare it, as in mode == 'sum', or take one item, as in weights[0]"
        raise FormulaError("only numbers can meet a tensor", hint)
    if node.type_kind == "c" and kind_of(dtype) not in "cb":
        hint = "take real(...) or abs(...), or make its target complex, as in dtype_formats"
        raise FormulaError(f"a complex number cannot become {dtype}", hint)
    if kind_of(dtype) == "c":
        return _as_complex(graph, node, dtype)
    if is_half(node.type) and node.op is Kind.CAST and not node.value:
        return cast(graph, node.args[0], dtype)
    if is_half(dtype):
        return _as_half(graph, node, dtype)
    if node.op is Kind.LITERAL and isinstance(node.value, int | float):
        if kind_of(dtype) in "iu" and not holds(dtype, int(node.value)):
            hint = f"leave {dtype} out of dtype_formats, or in arithmetic write it as a float"
            raise FormulaError(f"{str(node.value)[:30]} does not fit in {dtype}", hint)
        if abs(node.value) > 1.7976931348623157e308 and isinstance(node.value, int):
            raise FormulaError("the number is too large for a float", "write inf")
        return graph.const(node.value, dtype)
    if node.level == Level.HOST:
        return graph.node(Kind.UNIFORM, (node,), dtype, Level.UNIFORM)
    is_exact = node.type == "float64" or node.type_kind != "f"  # others are rounded only later
    if node.op is Kind.CONST and kind_of(dtype) == "f" and is_exact:
        assert isinstance(node.value, int | float)
        return graph.const(node.value, dtype)
    if (node.op, node.type, dtype) == (Kind.UNIFORM, "float64", "float32"):
        return cast(graph, node.args[0], dtype)
    if node.op is Kind.WHERE and all(branch.op is Kind.CONST for branch in node.args[1:]):
        # Keeps `where(c, 1, 0) * x` from widening a float32 kernel to 64-bit lanes.
        branches = (cast(graph, branch, dtype) for branch in node.args[1:])
        return graph.node(Kind.WHERE, (node.args[0], *branches), dtype)
    return graph.node(Kind.CAST, (node,), dtype)


def _as_complex(graph: Graph, node: Node, dtype: str) -> Node:
    node = node if node.type_kind == "c" else cast(graph, node, part_type(dtype))
    if node.op is Kind.CONST and isinstance(node.value, float | complex):
        return graph.const(node.value, dtype)
    return graph.node(Kind.CAST, (node,), dtype)


def as_derivative(graph: Graph, node: Node, dtype: str) -> Node:
    """A tangent or a cotangent for a value of `dtype`. That of a float is the real part."""
    if node.type_kind == "c" != kind_of(dtype):
        node = graph.node(REAL, (node,), part_type(node.type))
    return cast(graph, node, graph.wider(dtype))


def _as_half(graph: Graph, node: Node, dtype: str) -> Node:
    """A 16-bit float is a rounded float32, under a cast that only promotion sees."""
    wide = cast(graph, node, "float32" if is_half(node.type) else float_type(graph, [node]))
    rounded = graph.node(Kind.NARROW, (wide,), wide.type, value=dtype)
    return graph.node(Kind.CAST, (cast(graph, rounded, "float32"),), dtype)


def widened_half(graph: Graph, node: Node) -> Node:
    return cast(graph, node, "float32") if is_half(node.type) else node


def is_moderate(graph: Graph, factor: Node) -> bool:
    """Whether `factor` is too near 1 to push a product far towards overflow or underflow."""
    if factor.op is Kind.CONST:
        return isinstance(factor.value, float) and 1e-3 <= abs(factor.value) <= 1e3
    return factor.op is Kind.UNIFORM and factor.args[0] is graph.size
