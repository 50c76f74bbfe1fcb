"""Prints docs/ops.md, the table of the standard library."""

from pathlib import Path

from opgen_build.analysis.package import Op, analyse
from opgen_build.diagnostics import Report
from opgen_build.spec.library import read_library

HEAD = """\
# The standard library

`python scripts/op_table.py > docs/ops.md` generates this page from `op_specs/`.

`from opgen_ops import ...` gives each op as a class and as a function. Their docstrings have
examples, and `op_info.dtype_formats` on a class lists its dtypes. Classes that MindSpore also has
follow its signatures and results; mixed dtypes and Python scalars promote as in NumPy 2.

A derived rule comes from the op's signature, from its formula, or from tracing its `numpy` body.
A written one is in the spec. A dash means that the op has no tensor to map or no gradient.

| Class | Function | Kernel | Inference | vmap | Gradient |
|---|---|---|---|---|---|"""
VMAP = {
    "broadcast": "derived (signature)",
    "trace": "derived (tracing)",
    "elementwise": "written",
    "written": "written",
    "unsupported": "refused",
    "loop": "loop",
    "stub": "loop",
}


def inference(op: Op) -> str:
    if any(result.shape for result in op.results):
        return "written"
    declared = all(ret.type.dims is not None or ret.inplace for ret in op.spec.returns)
    return "derived (signature)" if declared else "derived (tracing)"


def gradient(op: Op) -> str:
    spec = op.spec
    floats = not spec.rows or any(
        "float" in "".join(row.inputs) and not all("int" in d or d == "bool" for d in row.outputs)
        for row in spec.rows
    )
    if not (spec.differentiable and spec.tensors and floats) or spec.in_place:
        return "-"
    return "written" if spec.grad else "derived (formula)" if spec.formula else "derived (tracing)"


def table() -> str:
    report = Report()
    library = read_library([Path(__file__).parent.parent / "op_specs"], report)
    ops = [op for op in analyse(library, "opgen_ops", True, report).ops if op.spec.primitive.public]
    native = {op.name for op in library.ops if op.is_native}
    lines = [HEAD]
    for op in sorted(ops, key=lambda op: op.spec.primitive.name.lower()):
        spec = op.spec
        kernel = "formula" if spec.formula else "cython" if spec.cython else "numpy"
        if op.numpy and not spec.is_native and op.numpy.ops & native:
            kernel = "numpy, around a native op"
        vmap = VMAP[op.vmap] if spec.tensors else "-"
        cells = f"`{spec.primitive.name}`", f"`{spec.function.name}`", kernel, inference(op), vmap
        lines.append(f"| {' | '.join(cells)} | {gradient(op)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
