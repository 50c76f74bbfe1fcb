"""The real formulas and functions that are mutated."""

import functools
import textwrap
from typing import NamedTuple

import yaml

from functions.test_meaning import ARGUMENTS, RAISES, REFUSED, SAME
from fuzzing.mutations import Mutator
from loops.as_python import draw
from loops.forms import FORMS, SIZES
from loops.signatures import parsed, spec
from support import ROOT


class Function(NamedTuple):
    arguments: dict
    body: str

    def __str__(self):
        return f"def f({', '.join(self.arguments)}):\n{textwrap.indent(self.body, '    ')}"


def _as_function(signature, python):
    """A form's Python, after lines that give it its sizes and its returns."""
    args, attributes, returns = parsed(signature)
    sizes = {d: f"{a.name}.shape[{at}]" for a in args for at, d in enumerate(a.core)}
    lines = [f"{name} = {size}" for name, size in sizes.items() if name.isidentifier()]
    for each in returns:
        zeros = f"np.zeros([{', '.join(each.core)}], {each.dtype!r})" if each.core else "0"
        lines.append(f"{each.name} = {zeros}")
    lines += textwrap.dedent(python).strip(), f"return {', '.join(each.name for each in returns)}"
    names = [*(each.name for each in args), *attributes]
    return Function(dict(zip(names, draw(signature, SIZES[0][0]), strict=True)), "\n".join(lines))


@functools.cache
def functions():
    written = [*SAME.values(), *(("x, y, ids, k", body) for body in (*REFUSED, *RAISES))]
    return [
        Function({name: ARGUMENTS[name] for name in names.split(", ")}, textwrap.dedent(body))
        for names, body in written
    ] + [_as_function(signature, python) for signature, _, python in FORMS.values()]


@functools.cache
def formulas():
    """Each is a spec file's contents: the op `f`, and the ops that it calls."""
    found = {}
    for folder in "op_specs", "examples/gallery/op_specs":
        for path in sorted((ROOT / folder).rglob("*.yaml")):
            found |= yaml.safe_load(path.read_bytes())
    found = {name: op for name, op in found.items() if "formula" in op}
    found |= {name: spec(signature, formula) for name, (signature, formula, _) in FORMS.items()}
    return [
        {"f": op}
        | {name: other for name, other in found.items() if f"ops.{name}(" in op["formula"]}
        for op in found.values()
    ]


def mutant(seed):
    """A Function, or the text of a spec file."""
    mutator = Mutator(seed, [ops["f"]["formula"] for ops in formulas()])
    if seed % 3 == 0:
        function = mutator.choice(functions())
        return function._replace(body=mutator.mutated(function.body))
    ops = mutator.choice(formulas())
    op = {key: value for key, value in ops["f"].items() if key not in ("class", "function")}
    if op.get("dtype_formats", "floating") == "floating":  # each format takes its own time
        op["dtype_formats"] = mutator.choice(["float16", "float32", "float64"])
    key = "grad" if "grad" in op and mutator.random() < 0.5 else "formula"
    op[key] = mutator.mutated(op[key])
    op |= mutator.choices([{}, {"as_python": True}, {"derivatives": 2}], [17, 2, 1])[0]
    return yaml.safe_dump(ops | {"f": op}, sort_keys=False, width=10**6)
