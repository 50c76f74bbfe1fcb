"""A formula's derived gradient, written back in the formula language."""

from __future__ import annotations

from ..analysis.derived_ops import cotangent_name
from ..analysis.formula_backward import Backward, differentiate, has_floats
from ..analysis.formula_kernels import compiling
from ..analysis.loop_grad import derivatives_of
from ..diagnostics import Report
from ..formula.back_ends.formula_text import FormulaWriter, readable
from ..formula.back_ends.statement_text import statements_text
from ..formula.derivatives.loops.programs import Derivatives
from ..formula.front_end.ops.lower import Lowering
from ..formula.ir.graph import Level, kind_of
from ..formula.stability.expansion import expanded
from ..spec.library import Library
from ..spec.model import DtypeFormat, OpSpec


def derived_gradient(op: OpSpec, library: Library, has_loops: bool) -> str:
    """Text that could be the op's `grad`, for the dtype format with the most, widest floats."""
    for dtype_format in sorted(op.formats, key=_floatness, reverse=True):
        with compiling(op):
            lowering = Lowering(op, dtype_format, False, library.callees, Report(), has_loops)
            if has_loops:
                if has_floats(dtype_format):
                    return _loop_text(op, derivatives_of(op, dtype_format, lowering.loops()))
            elif backward := differentiate(op, dtype_format, lowering.rows(), stores_slopes=False):
                return _text(op, backward)
    return ""


def _floatness(dtype_format: DtypeFormat) -> tuple[int, int]:
    inputs = dtype_format.inputs
    return [kind_of(dtype) for dtype in inputs].count("f"), inputs.count("float64")


def _loop_text(op: OpSpec, derivatives: Derivatives) -> str:
    backward, returns = derivatives.backward(is_plain=True), [ret.name for ret in op.returns]
    args = [arg.name for arg in op.tensors]
    names = *args, *returns, *(f"{name}.grad" for name in (*returns, *args))
    ports = dict(zip((*backward.tensors, *backward.outputs), names, strict=True))
    ports |= {port: port.name for port in backward.sequences}
    return statements_text(derivatives.graph, backward.without_rules(), ports, op.parameters)


def _text(op: OpSpec, backward: Backward) -> str:
    graph, outputs = backward.forward.graph, backward.forward.outputs
    roots = expanded(graph, [*backward.gradients.values(), *outputs.values()])
    roots = readable(graph, roots, backward.cotangents)
    gradients = {f"{n}.grad": root for n, root in zip(backward.gradients, roots, strict=False)}
    names = {
        node: name
        for name, node in zip(outputs, roots[len(gradients) :], strict=True)
        if node.args
        and node.level >= Level.EACH
        and node.type_kind == "f"
        and not op.argument(name)
    }
    for ret in op.returns:
        names[backward.cotangents[cotangent_name(op, ret.name)]] = f"{ret.name}.grad"
    return FormulaWriter(graph, names, {*op.parameters, *outputs}).assignments(gradients)
