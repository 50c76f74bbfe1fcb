"""Spec text for fuzzing: drawn from the grammar, or made by damaging real specs."""

import json
import random
import re

from specs_and_build.faults import FAULTS
from support import ROOT

REAL = [
    text
    for path in sorted([*ROOT.glob("op_specs/*/*.yaml"), *ROOT.glob("examples/*/op_specs/*.yaml")])
    for text in re.split(r"\n(?=\w)", path.read_text())
]
FAULTY = [text.replace("»", "") for text, *_ in FAULTS]
PIECES = [
    *"[]{}(),:#&*!|>'\"\\\t\n -=.%@`?;é\0\r\f\u2028\x85\ufeff\xa0\u00b5", "None", "...", "1e999",
    "<<: ", "&a ", "*a", "---\n", "9" * 30, "ops.f(x)", ".grad", "lambda: 0", " if x else ", "n",
    "x", "y", "0", "", "\\\n", '"""', "null", "007", "**", " is None", "yield", " := ", "f'{x}'",
]  # fmt: skip
VALUES = [
    "0", "1", "-1", "2", "0.5", "1e999", "-0.0", "1e-320", "300", str(2**63), "True", "None", "'a'",
    "nan", "inf", "()", "(1, 2)", "[1]", "float32", "{a: 1}", "0x" + "f" * 300, "('a', None)",
]  # fmt: skip
ATTRIBUTES = {
    "int": "2", "float": "0.5", "bool": "true", "number": "1", "str": "a", "TypeId": "int32",
    "tuple[int]": "(1, 2)", "list[float]": "[1]", "any": "1", "tuple[TypeId]": "[bool]",
}  # fmt: skip
ROWS = ["float64", "float32", "float16", "int8", "uint64", "int64", "bool", "index"]
OPERATORS = [*"++--**//%&|<>", "//", "**", "<<", ">>", "==", "!=", "and", "or"]
UNARY = [
    "exp", "log", "sqrt", "abs", "tanh", "sigmoid", "sign", "floor", "isnan", "sum", "mean", "max",
    "prod", "-", "not ", "~",
]  # fmt: skip
FORMS = [
    "(@ if @ else @)", "where(@, @, @)", "maximum(@, @)", "clip(@, @, @)", "(@ < @ < @)",
    "(w if w is not None else @)", "(k is None)", "(k == 'a')", "(@ in (1, @))", "k[@]",
    "arange(n)", "ops.g(@)", "ops.g(@, k=@)", "log(1 + exp(@))", "log(sum(exp(@)))", "len(k)",
    "x.shape[@]", "all(i > @ for i in k)", "[@, @]",
]  # fmt: skip


class Grammar:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice

    def maybe(self, chance):
        return self.rng.random() < chance

    def damaged(self, text, times=1):
        tokens = re.findall(r"\w+|\s+|.", text) or [""]
        donor = self.pick(self.pick([REAL, FAULTY]))
        for _ in range(times):
            source = self.pick([PIECES, re.findall(r"\w+", donor), tokens, donor.splitlines(True)])
            at = self.rng.randrange(len(tokens))
            tokens[at : at + self.rng.randrange(2)] = [self.pick(source or PIECES)]
        return "".join(tokens)

    def expression(self, names, depth=3):
        if not depth or self.maybe(0.2):
            return self.pick(names if self.maybe(0.7) else VALUES[: self.pick([5, 5, 11, 18])])
        forms = [f"(@ {self.pick(OPERATORS)} @)"] * 3 + [f"{self.pick(UNARY)}(@)", self.pick(FORMS)]
        return re.sub("@", lambda _: self.expression(names, depth - 1), self.pick(forms))

    def tensor(self, dimensions):
        dims = ["..."] * self.maybe(0.9) + [self.pick(dimensions)] * self.maybe(0.6)
        return f"tensor[{', '.join(dims)}]" if self.maybe(0.8) else "tensor"

    def argument(self, kind, default):
        entry = {"dtype": kind}
        if self.maybe(0.5):
            entry["default"] = self.pick([default, default, "None", self.pick(VALUES)])
        if self.maybe(0.1):
            entry["type_cast"] = self.pick([*ATTRIBUTES, "tensor", "list[tensor]"])
        if self.maybe(0.05):
            entry["arg_handler"] = self.pick(["to_pair", "str_to_enum", "dtype_to_type_id"])
        return entry

    def op(self):
        kind = self.pick(list(ATTRIBUTES)[: self.pick([4, 10])])
        size = self.pick(["n", "n", "n", "3", "k"])
        args = {
            "x": f"tensor[..., {size}]" if self.maybe(0.6) else self.tensor([size]),
            "w": self.argument(self.tensor([size]), "1.0"),
            "k": self.argument(kind, ATTRIBUTES[kind]) | {"prim_init": self.maybe(0.3)},
        }
        names = ["x", "x", "w", "k", *["n"] * ("n]" in args["x"])]
        result = args["x"] if self.maybe(0.7) else self.tensor([self.expression(["n", "k"], 1)])
        body = f"t = {self.expression(names)}\ny = {self.expression([*names, 't', 't'])}"
        optional = {
            "requires": self.expression(["k", "x.ndim", "k", *names[4:]], 2),
            "grad": f"x.grad = {self.expression([*names, 'y', 'y.grad'], 2)}\nw.grad = y.grad",
            "along": "k",
            "args_signature": {self.pick(["rw_write", "dtype_group"]): self.pick(["x", "x, w"])},
            "examples": f"x=tensor[2], w={self.pick(VALUES)}, k={self.pick(VALUES)}",
            "non-differentiable": True,
            "labels": {"a": self.pick(VALUES)},
        }
        row = self.pick(ROWS)
        mixed = f"{row}, {self.pick(ROWS)} -> {self.pick([*ROWS[:-1], 'k'])}"
        return {
            "args": args,
            "returns": {"y": result},
            "dtype_formats": self.pick(["float64", row, mixed]),
            self.pick(["formula"] * 4 + ["numpy", "cython"]): body,
        } | {key: value for key, value in optional.items() if self.maybe(0.08)}

    def with_damaged_value(self, op, keys):
        """The YAML stays sound, so that the damage reaches the parser of one value."""
        holder, key = op, self.pick([key for key in op if key in keys])
        while isinstance(holder[key], dict):
            holder = holder[key]
            key = self.pick(list(holder))
        holder[key] = self.damaged(str(holder[key]), self.pick([1, 1, 2]))
        return op

    def document(self, op):
        callee = {
            "args": {"x": "tensor", "k": {"dtype": "number", "default": 1}},
            "returns": {"y": "tensor"},
            "dtype_formats": ["float64", "int64"],
            "formula": f"y = {self.expression(['x', 'k'], 1)}",
        }
        ops = {"f": op} | ({"g": callee} if "ops.g" in str(op) else {})
        return json.dumps(ops, indent=self.pick([None, 2]))

    def spec(self):
        return self.damaged(self.pick(self.pick([REAL, FAULTY])), self.pick([1, 1, 2, 3]))

    def types(self):
        keys = ["args", "returns", "dtype_formats", "args_signature", "labels"]
        return self.document(self.with_damaged_value(self.op(), keys))

    def code(self):
        keys = ["formula", "numpy", "cython", "grad", "requires", "examples"]
        op = self.op()
        return self.document(self.with_damaged_value(op, keys) if self.maybe(0.3) else op)
