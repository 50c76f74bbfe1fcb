"""Prints docs/ops.md, the table of the standard library."""

from collections import Counter
from pathlib import Path

from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.spec.library import read_library
from opgen_build.tools.facts import Facts

HEAD = """\
# The standard library

`python scripts/op_table.py > docs/ops.md` generates this page from `op_specs/`.

`from opgen_ops import ...` gives each op as a class and as a function. Their docstrings have
examples, and `op_info.dtype_formats` on a class lists its dtypes. Classes that MindSpore also has
[follow its signatures and results](mindspore.md). In a clone, `opgen show OP` describes one op, and
`opgen docs` prints the full reference.

Of the {total} ops, {formulas} are formulas. Another {around} run on private formulas, inside a few
lines of NumPy that arrange the axes or pick a kernel. The rest are NumPy code or call those.

A derived rule comes from the op's signature, from its formula, or from tracing its `numpy` body.
A written one is in the spec. A dash means that the op has no tensor to map or no gradient.

| Class | Function | Kernel | Inference | vmap | Gradient |
|---|---|---|---|---|---|"""


def table() -> str:
    report = Report()
    library = read_library([Path(__file__).parent.parent / "op_specs"], report)
    ops = [op for op in analyse(library, "opgen_ops", True, report).ops if op.spec.primitive.public]
    kinds = Counter(Facts(op, library).kernel for op in ops)
    around = kinds["numpy, around a native op"]
    lines = [HEAD.format(total=len(ops), formulas=kinds["formula"], around=around)]
    for op in sorted(ops, key=lambda op: op.spec.primitive.name.lower()):
        facts = Facts(op, library)
        names = f"`{op.spec.primitive.name}`", f"`{op.spec.function.name}`"
        rules = facts.kernel, facts.inference, facts.batching.label, facts.gradient.label
        lines.append(f"| {' | '.join(names + rules)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
