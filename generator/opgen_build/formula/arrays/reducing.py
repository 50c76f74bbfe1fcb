"""Reductions over axes and over selections, and the contractions of einsum."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

from ..ir import builder
from ..ir import functions as fn
from ..ir.functions import Reduction
from ..ir.graph import FormulaError, Node, compute_type
from ..ir.indices import reduced, substituted
from ..ir.kinds import Kind
from ..ir.promotion import cast, common_type
from .broadcasting import checked_shape, element_at, element_for, same_size
from .storing import Step, count_of, with_one_shape
from .values import Array, Numeric, Selection, element_of, is_counter, memory_of, shape_of, shaped
from .writer import Check, Writer

_MAY_BE_EMPTY = {fn.MAX: fn.LARGEST, fn.MIN: fn.SMALLEST, fn.FIRST: fn.SMALLEST}


def _has_elements(writer: Writer, op: Reduction, count: Node) -> list[Check]:
    return writer.check(writer.sizes.less(count, 1), f"{op.needs_elements}() has no elements")


def over_axes(
    writer: Writer, op: Reduction, array: Array, axes: Collection[int], keeps: bool
) -> Numeric:
    element, indices = builder.widened(writer.graph, op, array.element), writer.axes(array.shape)
    if op is fn.SUM and element.is_inexact:
        writer.graph.has_exact_sums |= element.op not in (Kind.READ, Kind.INPUT, fn.EXP)
    for axis in sorted(axes, reverse=True):
        size = array.shape[axis]
        is_checked = op.needs_elements and size is not writer.graph.size  # a row's is checked later
        checks = _has_elements(writer, op, size) if is_checked else []
        own = _MAY_BE_EMPTY[op] if checks else op
        element = writer.checked(reduced(writer.graph, own, element, indices[axis]), checks)
    if keeps:
        one = writer.sizes.of(1)
        return Array(
            tuple(one if at in axes else size for at, size in enumerate(array.shape)), element
        )
    left = [index for axis, index in enumerate(indices) if axis not in axes]
    shape = tuple(index.args[0] for index in left)
    renamed = {old.number: new for old, new in zip(left, writer.axes(shape), strict=True)}
    return shaped(shape, substituted(writer.graph, element, renamed))


def over_steps(writer: Writer, op: Reduction, selection: Selection) -> Numeric:
    """Reduces the items of a selection. Those that are arrays keep their axes."""
    item = with_one_shape(writer, [*map(Step, selection.steps)], selection.item)
    element = builder.widened(writer.graph, op, element_of(item))
    lenient = _MAY_BE_EMPTY.get(op, op)
    for step in reversed(selection.steps):
        if is_counter(step):
            element = reduced(writer.graph, lenient, element, step)
        else:
            element = builder.where(
                writer.graph, step, element, builder.identity(writer.graph, op, element.type)
            )
    if op.needs_elements:
        checks = _has_elements(writer, op, count_of(writer, selection.steps))
        element = writer.checked(element, checks)
    return shaped(shape_of(item), element)


def _terms(pattern: str, operands: Sequence[Numeric]) -> tuple[list[list[str]], list[str]]:
    """The labels of each operand's axes, and of the result's. Those of `...` are numbers."""
    hint = 'write it as in "ij,jk->ik", with one term for each operand'
    term = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
    if not re.fullmatch(f"{term}(,{term})*(->{term})?", pattern := pattern.replace(" ", "")):
        raise FormulaError("einsum() cannot read this pattern", hint)
    left, arrow, right = pattern.partition("->")
    if len(texts := left.split(",")) != len(operands):
        raise FormulaError(f"the pattern has {len(texts)} terms for {len(operands)} operands", hint)

    def labels(text: str, extra: int) -> list[str]:
        head, dots, tail = text.partition("...")
        return [*head, *(str(number) for number in reversed(range(extra)) if dots), *tail]

    extras = [
        len(shape_of(o)) - len(t.replace("...", "")) for t, o in zip(texts, operands, strict=True)
    ]
    terms = [*map(labels, texts, extras)]
    for text, found, operand in zip(texts, terms, operands, strict=True):
        if len(found) != len(shape_of(operand)):
            raise FormulaError(
                f"'{text}' does not fit an operand of rank {len(shape_of(operand))}", hint
            )
    once = sorted(label for label, count in Counter(left).items() if count == 1 and label.isalpha())
    result = labels(right if arrow else "..." + "".join(once), max(extras))
    known = {label for found in terms for label in found}
    if (
        len({*result}) < len(result)
        or not known.issuperset(result)
        or ("0" in known and "0" not in result)
    ):
        hint = "after ->, name each axis at most once, with labels from the left side, and `...`"
        raise FormulaError(f"the result '{right}' does not fit the operands", hint)
    return terms, result


def contracted(writer: Writer, pattern: str, operands: Sequence[Numeric]) -> Numeric:
    """np.einsum. It multiplies from the left, and sums over a label once no later term has it."""
    graph, (terms, result) = writer.graph, _terms(pattern, operands)
    dtype = compute_type(promoted := common_type(graph, [*map(element_of, operands)]))
    met: dict[str, list[Node]] = {}
    for term, operand in zip(terms, operands, strict=True):
        for label, size in zip(term, shape_of(operand), strict=True):
            met.setdefault(label, []).append(size)
    extents, checks = {}, []
    for label, sizes in met.items():
        extents[label] = checked_shape(writer, [[size] for size in sizes])[0]
        for size in sizes if label.isalpha() else ():
            checks += same_size(writer, size, extents[label])
    counters = {label: graph.counter(extent) for label, extent in extents.items()}
    product = None
    for at, (term, operand) in enumerate(zip(terms, operands, strict=True)):
        own = [
            s if label.isalpha() else extents[label]
            for label, s in zip(term, shape_of(operand), strict=True)
        ]
        fitted = shaped(tuple(own), element_for(writer, operand, own))
        factor = cast(graph, element_at(writer, fitted, [counters[label] for label in term]), dtype)
        product = writer.apply("multiply", [product, factor]) if product else factor
        needed = {*result, *(label for later in terms[at + 1 :] for label in later)}
        for label in reversed(
            [*dict.fromkeys(label for earlier in terms[: at + 1] for label in earlier)]
        ):
            if label not in needed and label in counters:
                op = fn.ANY if dtype == "bool" else fn.SUM
                total = reduced(graph, op, builder.widened(graph, op, product), counters.pop(label))
                product = cast(graph, total, dtype)
    assert product is not None
    shape = tuple(extents[label] for label in result)
    axes = {
        counters[label].number: axis for label, axis in zip(result, writer.axes(shape), strict=True)
    }
    element = writer.checked(substituted(graph, cast(graph, product, promoted), axes), checks)
    if shape and len(operands) == 1 and len(result) == len(extents):  # NumPy gives a view
        return Array(shape, element, memory_of(operands[0]), is_view=True)
    return shaped(shape, element)
